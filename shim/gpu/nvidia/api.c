/* Calls of the runtime and driver APIs. They are known by name, so that each version of CUDA brings its own forms. */
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "gpu/nvidia/nvidia.h"

enum { MOST_IDS = 2048 };

/* What happens besides timing the call. */
enum role {
    PLAIN,
    IGNORED, /* too quick to matter, and frameworks make several for each launch */
    RESETS,
    DESTROYS_CONTEXT,
    LAUNCHES,
    LAUNCHES_GRAPH,
    ALLOCATES,
    ALLOCATES_MANAGED,
    ALLOCATES_PITCHED,
    ALLOCATES_EXTENT,
    REGISTERS_EVENT,
    STREAM_WAITS,
    AWAITS_DEVICE,
    AWAITS_STREAM,
    AWAITS_EVENT,
    POLLS_STREAM,
    POLLS_EVENT,
    COPIES_AND_WAITS,
};

/* The first that matches applies. The patterns are for names without `cuda` or `cu`, and without suffixes. */
static const struct {
    const char *pattern;
    enum role role;
    enum hs_tally_kind kind;
} rules[] = {
    {"@(GetLastError|PeekAtLastError|GetError*|GetDevice|GetDeviceCount|GetExportTable|GetProcAddress)", IGNORED, 0},
    {"@(GetDriverEntryPoint*|*GetVersion|DeviceGet|DeviceGetCount|*GetAttribute?(s)|*CallConfiguration)", IGNORED, 0},
    {"@(Ctx@(Get|Set|Push|Pop)Current|CtxGet*|DevicePrimaryCtxGetState|StreamIsCapturing|StreamGet*)", IGNORED, 0},
    {"@(Register*|Unregister*|GetKernel|KernelGet*|FuncGet*|Occupancy*|ThreadExchangeStreamCaptureMode)", IGNORED, 0},
    {"@(DeviceReset|ThreadExit|DevicePrimaryCtxReset)", RESETS, 0},
    {"CtxDestroy", DESTROYS_CONTEXT, 0},
    {"GraphLaunch", LAUNCHES_GRAPH, 0},
    {"Launch*", LAUNCHES, 0},
    {"@(Malloc|MemAlloc)Managed", ALLOCATES_MANAGED, HS_TALLY_ALLOCATE},
    {"@(Malloc|MemAlloc)?(Host|Async|FromPoolAsync)", ALLOCATES, HS_TALLY_ALLOCATE},
    {"@(HostAlloc|MemHostAlloc|MemCreate)", ALLOCATES, HS_TALLY_ALLOCATE},
    {"@(Malloc|MemAlloc)Pitch", ALLOCATES_PITCHED, HS_TALLY_ALLOCATE},
    {"Malloc3D", ALLOCATES_EXTENT, HS_TALLY_ALLOCATE},
    {"@(Malloc*Array|*Array?(3D)Create)", PLAIN, HS_TALLY_ALLOCATE},
    {"@(Free*|MemFree*|MemRelease|*ArrayDestroy)", PLAIN, HS_TALLY_FREE},
    {"EventRecord*", REGISTERS_EVENT, 0},
    {"StreamWaitEvent", STREAM_WAITS, HS_TALLY_STREAM_WAIT},
    {"@(Device|Thread|Ctx)Synchronize", AWAITS_DEVICE, HS_TALLY_SYNC_DEVICE},
    {"StreamSynchronize", AWAITS_STREAM, HS_TALLY_SYNC_STREAM},
    {"EventSynchronize", AWAITS_EVENT, HS_TALLY_SYNC_EVENT},
    {"StreamQuery", POLLS_STREAM, 0},
    {"EventQuery", POLLS_EVENT, 0},
    {"Memcpy!(*Async)", COPIES_AND_WAITS, 0},
    {"*", PLAIN, 0},
};

struct api {
    struct gpu_function function;
    enum role role;
    bool has_own_default_stream; /* the _ptsz and _ptds forms */
};

static struct api apis[2][MOST_IDS];

static struct api *api_of(CUpti_CallbackDomain domain, CUpti_CallbackId id) {
    return &apis[domain == CUPTI_CB_DOMAIN_RUNTIME_API][id % MOST_IDS];
}

/* From names such as __cudaLaunchKernel_ptsz_v13000 and cuMemAlloc_v2. */
static bool describe(struct api *api, const char *full_name) {
    const char *start = full_name + strspn(full_name, "_");
    char *name = strncmp(start, "cu", 2) == 0 ? strndup(start, strcspn(start, "_")) : NULL;
    if (!name) return false;
    const char *rest = name + (strncmp(name, "cuda", 4) == 0 ? 4 : 2);
    size_t rule = 0;
    while (rule + 1 < COUNT(rules) && fnmatch(rules[rule].pattern, rest, FNM_EXTMATCH) != 0) rule++;
    *api = (struct api){GPU_FUNCTION(name, rules[rule].kind), rules[rule].role, strstr(start, "_pt") != NULL};
    return api->role != IGNORED;
}

void api_enable(void) {
    static const CUpti_CallbackDomain domains[] = {CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_CB_DOMAIN_RUNTIME_API};
    for (size_t i = 0; i < COUNT(domains); i++) {
        for (CUpti_CallbackId id = 1; id < MOST_IDS; id++) {
            const char *name = NULL;
            if (cupti.GetCallbackName(domains[i], id, &name) == CUPTI_SUCCESS && name &&
                describe(api_of(domains[i], id), name))
                cupti.EnableCallback(1, cupti.subscriber, domains[i], id);
        }
    }
}

/* The parameters that we read are each a word, and stand at the same place in every form of a call. */
static uintptr_t parameter(const CUpti_CallbackData *data, size_t position) {
    uintptr_t word = 0;
    if (data->functionParams) memcpy(&word, (const char *)data->functionParams + position * sizeof word, sizeof word);
    return word;
}

static uint64_t allocated_bytes(enum role role, const CUpti_CallbackData *data) {
    switch (role) {
    case ALLOCATES:
    case ALLOCATES_MANAGED: return parameter(data, 1);
    case ALLOCATES_PITCHED: return parameter(data, 2) * parameter(data, 3);
    case ALLOCATES_EXTENT: return parameter(data, 1) * parameter(data, 2) * parameter(data, 3);
    default: return 0;
    }
}

static struct gpu_stream whole_device(const CUpti_CallbackData *data) {
    uint32_t device = 0;
    cupti.GetDeviceId(data->context, &device);
    return (struct gpu_stream){gpu_device_id(HS_GPU_NVIDIA, device), 0};
}

static struct gpu_stream stream_at(size_t position, const struct api *api, const CUpti_CallbackData *data) {
    struct gpu_stream stream = whole_device(data);
    uint32_t id = 0;
    cupti.GetStreamIdEx(data->context, (CUstream)parameter(data, position), api->has_own_default_stream, &id);
    stream.id = id;
    return stream;
}

static void add_link(const struct gpu_call *call, const struct api *api, const CUpti_CallbackData *data, bool is_done) {
    const struct gpu_stream none = {0};
    switch (api->role) {
    case LAUNCHES_GRAPH: core->link(call, HS_LINK_SUBMIT, stream_at(1, api, data), 0); break;
    case REGISTERS_EVENT: core->link(call, HS_LINK_MARK, stream_at(1, api, data), parameter(data, 0)); break;
    case STREAM_WAITS: core->link(call, HS_LINK_STREAM_WAIT, stream_at(0, api, data), parameter(data, 1)); break;
    case AWAITS_DEVICE: core->link(call, HS_LINK_AWAIT_DEVICE, whole_device(data), 0); break;
    case AWAITS_STREAM:
    case POLLS_STREAM:
        core->link(call, is_done ? HS_LINK_AWAIT_STREAM : HS_LINK_POLL_STREAM, stream_at(0, api, data), 0);
        break;
    case AWAITS_EVENT:
    case POLLS_EVENT:
        core->link(call, is_done ? HS_LINK_AWAIT_EVENT : HS_LINK_POLL_EVENT, none, parameter(data, 0));
        break;
    case COPIES_AND_WAITS: core->link(call, HS_LINK_AWAIT_OWN, none, 0); break;
    default: break;
    }
}

/* The callbacks of a call's entry and exit have no frame in common. */
static __thread struct {
    struct gpu_call call;
    const struct api *api; /* NULL outside a call */
} outermost;

/* Polls launch nothing, and a loop of them would push the launches out of the core's table. */
static bool may_launch(const struct api *api) { return api->role < REGISTERS_EVENT || api->role == COPIES_AND_WAITS; }

static void enter(struct api *api, const CUpti_CallbackData *data) {
    bool is_outermost = !outermost.api && core->enter(&outermost.call, &api->function, api);
    *data->correlationData = is_outermost;
    if (is_outermost) outermost.api = api;
    /* A driver call that the runtime makes may have an id of its own. */
    if (may_launch(api)) core->expect(data->correlationId, outermost.call.launch);
    if (is_outermost && (api->role == RESETS || api->role == DESTROYS_CONTEXT)) activity_flush(api->role == RESETS);
}

static void leave(const struct api *api, const CUpti_CallbackData *data) {
    _Static_assert((int)cudaErrorNotReady == (int)CUDA_ERROR_NOT_READY, "both APIs share their codes");
    if (*data->correlationData && outermost.api == api) {
        int status = data->functionReturnValue ? *(const int *)data->functionReturnValue : CUDA_SUCCESS;
        if (core->wants_links && (status == CUDA_SUCCESS || status == CUDA_ERROR_NOT_READY))
            add_link(&outermost.call, api, data, status == CUDA_SUCCESS);
        core->leave(&outermost.call, status == CUDA_SUCCESS ? allocated_bytes(api->role, data) : 0);
        outermost.api = NULL;
        if (api->role == ALLOCATES_MANAGED) activity_note_managed_memory();
        if ((api->role >= AWAITS_DEVICE && api->role <= AWAITS_EVENT) || api->role == COPIES_AND_WAITS)
            activity_flush_if_overdue();
    }
    if (!outermost.api && (api->role == LAUNCHES || api->role == LAUNCHES_GRAPH)) samples_drain(data->context);
}

void api_callback(CUpti_CallbackDomain domain, CUpti_CallbackId id, const CUpti_CallbackData *data) {
    if (domain != CUPTI_CB_DOMAIN_DRIVER_API && domain != CUPTI_CB_DOMAIN_RUNTIME_API) return;
    struct api *api = api_of(domain, id);
    if (!api->function.label.name) return;
    if (data->callbackSite == CUPTI_API_ENTER)
        enter(api, data);
    else
        leave(api, data);
}
