/* The driver API. */
#include <elf.h>

#include "standin.h"

#define DRIVER(name, action, ...) TRACED(DRIVER, name, PASTE(name, _params), action, __VA_ARGS__)
#define DONE(...) ((__VA_ARGS__), CUDA_SUCCESS)
#define STREAM(handle) standin_stream(handle, PER_THREAD)

/* A device pointer is never followed. Its top byte is one more than the number of its device. */
enum { TAG_SHIFT = 56, MIGRATION_BYTES = 2 << 20 };

static uint32_t place_of(CUdeviceptr pointer) { return pointer >> TAG_SHIFT; }

static CUresult launch(CUfunction function, const uint32_t shape[7], CUstream stream, void **arguments) {
    static uint64_t usual_ns;
    if (!usual_ns) usual_ns = NUMBER("KERNEL_NS", 1000);
    if (shape[3] * shape[4] * shape[5] > 1024) return CUDA_ERROR_INVALID_VALUE;
    return standin_submit(stream,
                          (struct work){
                              .kind = CUPTI_ACTIVITY_KIND_KERNEL,
                              .duration_ns = strstr(function->name, "spin") ? *(uint64_t *)arguments[0] : usual_ns,
                              .name = function->name,
                              .module = function->module,
                              .grid = {shape[0], shape[1], shape[2]},
                              .block = {shape[3], shape[4], shape[5]},
                              .registers = 32,
                              .shared_bytes = shape[6],
                          });
}

static CUresult transfer(CUpti_ActivityKind kind, uint32_t direction, size_t bytes, CUstream stream) {
    return standin_submit(stream, (struct work){kind, direction, .duration_ns = 1000 + bytes / 16, .bytes = bytes});
}

static CUresult copy(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream, bool may_wait) {
    static const uint32_t directions[2][2] = {{CUPTI_ACTIVITY_MEMCPY_KIND_HTOH, CUPTI_ACTIVITY_MEMCPY_KIND_HTOD},
                                              {CUPTI_ACTIVITY_MEMCPY_KIND_DTOH, CUPTI_ACTIVITY_MEMCPY_KIND_DTOD}};
    bool stays_on_devices = place_of(to) && place_of(from);
    if (stays_on_devices && place_of(to) != place_of(from))
        return transfer(CUPTI_ACTIVITY_KIND_MEMCPY2, CUPTI_ACTIVITY_MEMCPY_KIND_PTOP, bytes, stream);
    transfer(CUPTI_ACTIVITY_KIND_MEMCPY, directions[!!place_of(from)][!!place_of(to)], bytes, stream);
    return may_wait && !stays_on_devices ? standin_wait_until(stream->busy_until_ns) : CUDA_SUCCESS;
}

static CUresult migrate(size_t bytes, CUmemLocation to, CUstream stream) {
    uint32_t direction = to.type == CU_MEM_LOCATION_TYPE_DEVICE
                             ? CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD
                             : CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOH;
    for (size_t done = 0; done < bytes; done += MIGRATION_BYTES)
        transfer(CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER, direction,
                 bytes - done < MIGRATION_BYTES ? bytes - done : MIGRATION_BYTES, stream);
    return CUDA_SUCCESS;
}

/* Nodes run on streams of the driver's choice. */
static CUresult launch_graph(CUgraph graph, CUstream stream) {
    for (size_t i = 0; i < graph->count; i++) {
        graph->nodes[i].stream = 1000 + i % 2;
        standin_submit(stream, graph->nodes[i]);
    }
    return CUDA_SUCCESS;
}

static uint64_t later(uint64_t a, uint64_t b) { return a > b ? a : b; }
static CUresult poll(uint64_t time_ns) { return standin_now_ns() < time_ns ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS; }

CUresult cuLaunchKernel(CUfunction f, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz,
                        unsigned shared, CUstream s, void **arguments, void **extra) {
    DRIVER(cuLaunchKernel, launch(f, (uint32_t[]){gx, gy, gz, bx, by, bz, shared}, STREAM(s), arguments), f, gx, gy, gz,
           bx, by, bz, shared, s, arguments, extra);
}
CUresult cuMemcpy(CUdeviceptr to, CUdeviceptr from, size_t bytes) {
    DRIVER(cuMemcpy, copy(to, from, bytes, STREAM(NULL), true), to, from, bytes);
}
CUresult cuMemcpyHtoD(CUdeviceptr to, const void *from, size_t bytes) {
    DRIVER(cuMemcpyHtoD, copy(to, (CUdeviceptr)from, bytes, STREAM(NULL), true), to, from, bytes);
}
CUresult cuMemcpyDtoD(CUdeviceptr to, CUdeviceptr from, size_t bytes) {
    DRIVER(cuMemcpyDtoD, copy(to, from, bytes, STREAM(NULL), true), to, from, bytes);
}
CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream s) {
    DRIVER(cuMemcpyAsync, copy(to, from, bytes, STREAM(s), false), to, from, bytes, s);
}
CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t bytes, CUstream s) {
    DRIVER(cuMemsetD8Async, transfer(CUPTI_ACTIVITY_KIND_MEMSET, 0, bytes, STREAM(s)), to, value, bytes, s);
}
CUresult cuMemPrefetchAsync(CUdeviceptr memory, size_t bytes, CUmemLocation to, unsigned flags, CUstream s) {
    DRIVER(cuMemPrefetchAsync, migrate(bytes, to, STREAM(s)), memory, bytes, to, flags, s);
}
CUresult cuStreamSynchronize(CUstream s) {
    DRIVER(cuStreamSynchronize, standin_wait_until(STREAM(s)->busy_until_ns), s);
}
CUresult cuStreamQuery(CUstream s) { DRIVER(cuStreamQuery, poll(STREAM(s)->busy_until_ns), s); }
CUresult cuEventRecord(CUevent event, CUstream s) {
    DRIVER(cuEventRecord, DONE(event->time_ns = later(STREAM(s)->busy_until_ns, standin_now_ns())), event, s);
}
CUresult cuStreamWaitEvent(CUstream s, CUevent event, unsigned flags) {
    DRIVER(cuStreamWaitEvent, DONE(STREAM(s)->busy_until_ns = later(STREAM(s)->busy_until_ns, event->time_ns)), s,
           event, flags);
}
CUresult cuStreamBeginCapture(CUstream s, CUstreamCaptureMode mode) {
    DRIVER(cuStreamBeginCapture, DONE(STREAM(s)->capture = calloc(1, sizeof(struct CUgraph_st))), s, mode);
}
CUresult cuStreamEndCapture(CUstream s, CUgraph *graph) {
    DRIVER(cuStreamEndCapture, DONE(*graph = STREAM(s)->capture, STREAM(s)->capture = NULL), s, graph);
}
CUresult cuGraphLaunch(CUgraphExec graph, CUstream s) {
    DRIVER(cuGraphLaunch, launch_graph((CUgraph)graph, STREAM(s)), graph, s);
}

#ifndef CUDA_API_PER_THREAD_DEFAULT_STREAM

static CUcontext primary_contexts[DEVICES];

static CUresult retain(CUcontext *context, CUdevice device) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    if (!primary_contexts[device] || primary_contexts[device]->is_dead)
        primary_contexts[device] = standin_new_context(device);
    *context = primary_contexts[device];
    pthread_mutex_unlock(&lock);
    return CUDA_SUCCESS;
}

static CUresult allocate(CUdeviceptr *pointer, size_t bytes) {
    *pointer = (CUdeviceptr)(standin_context->device + 1) << TAG_SHIFT;
    return bytes >> 40 ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_SUCCESS;
}

/* The tool only borrows the cubin. */
static CUresult announce(CUpti_CallbackId id, CUmodule module) {
    char *loan = memcpy(malloc(module->bytes), module->cubin, module->bytes);
    standin_notify(id, standin_context, &(CUpti_ModuleResourceData){1, module->bytes, loan});
    explicit_bzero(loan, module->bytes);
    free(loan);
    return CUDA_SUCCESS;
}

/* The image is a cubin, or a fat binary whose first entry is one that is not compressed. */
static CUresult load(CUmodule *module, const char *image) {
    while (memcmp(image, ELFMAG, SELFMAG) != 0) image++;
    const Elf64_Ehdr *header = (const void *)image;
    size_t bytes = later(header->e_shoff + (size_t)header->e_shnum * header->e_shentsize,
                         header->e_phoff + (size_t)header->e_phnum * header->e_phentsize);
    *module = malloc(sizeof **module);
    **module = (struct CUmod_st){memcpy(malloc(bytes), image, bytes), bytes};
    return announce(CUPTI_CBID_RESOURCE_MODULE_LOADED, *module);
}

static CUresult find(CUfunction *function, CUmodule module, const char *name) {
    *function = malloc(sizeof **function);
    **function = (struct CUfunc_st){module, strdup(name)};
    return memmem(module->cubin, module->bytes, name, strlen(name) + 1) ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

CUresult cuDriverGetVersion(int *version) { return DONE(*version = NUMBER("DRIVER", CUDA_VERSION)); }
CUresult cuInit(unsigned flags) { DRIVER(cuInit, standin_start(), flags); }
CUresult cuDeviceGet(CUdevice *device, int number) { DRIVER(cuDeviceGet, DONE(*device = number), device, number); }
CUresult cuDeviceGetCount(int *count) { DRIVER(cuDeviceGetCount, DONE(*count = DEVICES), count); }
CUresult cuCtxCreate(CUcontext *context, CUctxCreateParams *options, unsigned flags, CUdevice device) {
    DRIVER(cuCtxCreate, DONE(*context = standin_new_context(device)), context, options, flags, device);
}
CUresult cuCtxDestroy(CUcontext context) { DRIVER(cuCtxDestroy, standin_end_context(context), context); }
CUresult cuCtxSetCurrent(CUcontext context) { DRIVER(cuCtxSetCurrent, DONE(standin_context = context), context); }
CUresult cuCtxSynchronize(void) { TRACED(DRIVER, cuCtxSynchronize, char, standin_wait_for(standin_context), 0); }
CUresult cuCtxSynchronize_v2(CUcontext context) {
    DRIVER(cuCtxSynchronize_v2, standin_wait_for(context ? context : standin_context), context);
}
CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
    DRIVER(cuDevicePrimaryCtxRetain, retain(context, device), context, device);
}
CUresult cuDevicePrimaryCtxReset(CUdevice device) {
    DRIVER(cuDevicePrimaryCtxReset, standin_end_context(primary_contexts[device]), device);
}
CUresult cuModuleLoadData(CUmodule *module, const void *image) {
    DRIVER(cuModuleLoadData, load(module, image), module, image);
}
CUresult cuModuleUnload(CUmodule module) {
    DRIVER(cuModuleUnload, announce(CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING, module), module);
}
CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
    DRIVER(cuModuleGetFunction, find(function, module, name), function, module, name);
}
CUresult cuMemAlloc(CUdeviceptr *pointer, size_t bytes) {
    DRIVER(cuMemAlloc, allocate(pointer, bytes), pointer, bytes);
}
CUresult cuMemAllocManaged(CUdeviceptr *pointer, size_t bytes, unsigned flags) {
    DRIVER(cuMemAllocManaged, DONE(*pointer = (CUdeviceptr)malloc(bytes)), pointer, bytes, flags);
}
CUresult cuMemHostAlloc(void **pointer, size_t bytes, unsigned flags) {
    DRIVER(cuMemHostAlloc, DONE(*pointer = malloc(bytes)), pointer, bytes, flags);
}
CUresult cuMemFree(CUdeviceptr pointer) {
    DRIVER(cuMemFree, DONE(free(place_of(pointer) ? NULL : (void *)pointer)), pointer);
}
CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
    DRIVER(cuStreamCreate, DONE(*stream = standin_new_stream()), stream, flags);
}
CUresult cuEventCreate(CUevent *event, unsigned flags) {
    DRIVER(cuEventCreate, DONE(*event = calloc(1, sizeof **event)), event, flags);
}
CUresult cuEventQuery(CUevent event) { DRIVER(cuEventQuery, poll(event->time_ns), event); }
CUresult cuEventSynchronize(CUevent event) { DRIVER(cuEventSynchronize, standin_wait_until(event->time_ns), event); }

#endif
