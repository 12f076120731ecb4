/* Tells what a call does from its name, so that each version of CUDA brings its own forms. */
#include <string.h>

#include "gpu/nvidia/nvidia.h"

/* The first that matches applies. A pattern has at most one `*`. One that starts with `cu` is for a whole name, and the
 * others are for a name without `cuda` or `cu` and without suffixes. */
static const struct rule {
    const char *patterns[10];
    enum role role;
    enum hs_tally_kind kind;
} rules[] = {
    {{"GetLastError", "PeekAtLastError", "GetError*", "GetExportTable", "GetProcAddress", "GetDriverEntryPoint*"},
     IGNORED,
     0},
    {{"GetDevice", "GetDeviceCount", "DeviceGet", "DeviceGetCount", "*GetVersion", "*GetAttribute", "*GetAttributes"},
     IGNORED,
     0},
    {{"CtxSetCurrent", "CtxPushCurrent", "CtxPopCurrent", "CtxGet*", "DevicePrimaryCtxGetState"}, IGNORED, 0},
    {{"StreamIsCapturing", "StreamGet*", "ThreadExchangeStreamCaptureMode", "*CallConfiguration"}, IGNORED, 0},
    {{"Register*", "Unregister*", "GetKernel", "KernelGet*", "FuncGet*", "Occupancy*"}, IGNORED, 0},
    {{"DeviceReset", "ThreadExit", "DevicePrimaryCtxReset"}, RESETS, 0},
    {{"CtxDestroy", "DevicePrimaryCtxRelease"}, DESTROYS_CONTEXT, 0},
    {{"GraphLaunch"}, LAUNCHES_GRAPH, 0},
    {{"Launch*"}, LAUNCHES, 0},
    /* The first forms of these have sizes of 32 bits. */
    {{"cuMemAlloc", "cuMemAllocHost", "cuMemAllocPitch"}, PLAIN, HS_TALLY_ALLOCATE},
    {{"MallocManaged", "MemAllocManaged"}, ALLOCATES_MANAGED, HS_TALLY_ALLOCATE},
    {{"MallocPitch", "MemAllocPitch"}, ALLOCATES_PITCHED, HS_TALLY_ALLOCATE},
    {{"Malloc3D"}, ALLOCATES_EXTENT, HS_TALLY_ALLOCATE},
    {{"Malloc", "MallocHost", "Malloc*Async", "HostAlloc"}, ALLOCATES, HS_TALLY_ALLOCATE},
    {{"MemAlloc", "MemAllocHost", "MemAlloc*Async", "MemHostAlloc", "MemCreate"}, ALLOCATES, HS_TALLY_ALLOCATE},
    {{"Malloc*Array", "*ArrayCreate", "Array3DCreate"}, PLAIN, HS_TALLY_ALLOCATE},
    {{"Free*", "MemFree*", "MemRelease", "*ArrayDestroy"}, PLAIN, HS_TALLY_FREE},
    {{"EventRecord*"}, REGISTERS_EVENT, 0},
    {{"StreamWaitEvent"}, STREAM_WAITS, HS_TALLY_STREAM_WAIT},
    {{"StreamBeginCapture*"}, BEGINS_CAPTURE, 0},
    {{"StreamEndCapture"}, ENDS_CAPTURE, 0},
    {{"cuCtxSynchronize_v2"}, AWAITS_CONTEXT, HS_TALLY_SYNC_DEVICE},
    {{"DeviceSynchronize", "ThreadSynchronize", "CtxSynchronize"}, AWAITS_DEVICE, HS_TALLY_SYNC_DEVICE},
    {{"StreamSynchronize"}, AWAITS_STREAM, HS_TALLY_SYNC_STREAM},
    {{"EventSynchronize"}, AWAITS_EVENT, HS_TALLY_SYNC_EVENT},
    {{"StreamQuery"}, POLLS_STREAM, 0},
    {{"EventQuery"}, POLLS_EVENT, 0},
    /* The host does not wait for a copy from device memory to device memory. */
    {{"Memcpy*Async", "Memcpy*Peer", "Memcpy*ArrayToArray", "MemcpyDtoD", "MemcpyDtoA", "MemcpyAtoD", "MemcpyAtoA"},
     PLAIN,
     0},
    {{"Memcpy*"}, COPIES_AND_WAITS, 0},
    {{"*"}, PLAIN, 0},
};

/* fnmatch would take tens of milliseconds over CUDA's 1,300 names. */
static bool matches(const char *pattern, const char *text) {
    while (*pattern && *pattern == *text) pattern++, text++;
    if (*pattern != '*') return *pattern == *text;
    size_t ending = strlen(++pattern), left = strlen(text);
    return left >= ending && strcmp(pattern, text + left - ending) == 0;
}

static const struct rule *rule_for(const char *full_name, const char *stem) {
    for (const struct rule *rule = rules;; rule++)
        for (const char *const *pattern = rule->patterns; *pattern; pattern++)
            if (matches(*pattern, **pattern == 'c' ? full_name : stem)) return rule;
}

struct api api_named(const char *full_name) {
    const char *start = full_name + strspn(full_name, "_");
    char *name = strncmp(start, "cu", 2) == 0 ? strndup(start, strcspn(start, "_")) : NULL;
    if (!name) return (struct api){.role = IGNORED};
    const struct rule *rule = rule_for(full_name, name + (strncmp(name, "cuda", 4) == 0 ? 4 : 2));
    return (struct api){GPU_FUNCTION(name, rule->kind), rule->role, strstr(start, "_pt") != NULL};
}
