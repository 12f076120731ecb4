/* The runtime API, on top of the driver's. Contexts are made, and modules loaded, at their first use. */
#include "standin.h"

#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
#define FORM(legacy, per_thread) per_thread
#else
#define FORM(legacy, per_thread) legacy
#endif

/* The static library's inner function gets the name of one in NVIDIA's. */
#ifndef INNER
#define INNER runtime_enter
#endif

/* CUPTI has no structure for some calls' parameters. */
#define UNTYPED(name, action)                                                                                          \
    standin_start();                                                                                                   \
    TRACED(RUNTIME, name, char, runtime_note(action), 0)
#define RUNTIME(name, version, action, ...)                                                                            \
    standin_start();                                                                                                   \
    TRACED(RUNTIME, PASTE(name, version), PASTE(PASTE(name, version), _params),                                        \
           runtime_note((runtime_use_context(), action)), __VA_ARGS__)
#define DONE(...) ((__VA_ARGS__), CUDA_SUCCESS)
#define standin_enter INNER

struct binary {
    const void *image;
    CUmodule modules[DEVICES];
    CUcontext contexts[DEVICES];
};

struct CUkern_st {
    const void *host_function;
    const char *name;
    struct binary *binary;
    CUfunction functions[DEVICES];
    cudaKernel_t next;
};

#pragma GCC visibility push(hidden)
void INNER(struct api_call *call, uint32_t correlation_id);
int runtime_note(int status);
void runtime_use_context(void);
cudaKernel_t runtime_kernel(const void *host_function);
CUfunction runtime_function(cudaKernel_t kernel);
#pragma GCC visibility pop

static CUresult launch(cudaKernel_t kernel, dim3 grid, dim3 block, void **arguments, size_t shared, cudaStream_t s) {
    runtime_use_context();
    return cuLaunchKernel(runtime_function(kernel), grid.x, grid.y, grid.z, block.x, block.y, block.z, shared, s,
                          arguments, NULL);
}

cudaError_t FORM(__cudaLaunchKernel, __cudaLaunchKernel_ptsz)(cudaKernel_t kernel, dim3 grid, dim3 block,
                                                              void **arguments, size_t shared, cudaStream_t s) {
    UNTYPED(FORM(__cudaLaunchKernel_v13000, __cudaLaunchKernel_ptsz_v13000),
            launch(kernel, grid, block, arguments, shared, s));
}
cudaError_t cudaLaunchKernel(const void *f, dim3 grid, dim3 block, void **arguments, size_t shared, cudaStream_t s) {
    RUNTIME(cudaLaunchKernel, _v7000, launch(runtime_kernel(f), grid, block, arguments, shared, s), f, grid, block,
            arguments, shared, s);
}
cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t *how, const void *f, void **arguments) {
    RUNTIME(cudaLaunchKernelExC, _v11060,
            launch(runtime_kernel(f), how->gridDim, how->blockDim, arguments, how->dynamicSmemBytes, how->stream), how,
            f, arguments);
}
cudaError_t cudaMemcpy(void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind) {
    RUNTIME(cudaMemcpy, FORM(_v3020, _v7000), cuMemcpy((CUdeviceptr)to, (CUdeviceptr)from, bytes), to, from, bytes,
            kind);
}
cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind, cudaStream_t s) {
    RUNTIME(cudaMemcpyAsync, FORM(_v3020, _v7000), cuMemcpyAsync((CUdeviceptr)to, (CUdeviceptr)from, bytes, s), to,
            from, bytes, kind, s);
}
cudaError_t cudaMemsetAsync(void *to, int value, size_t bytes, cudaStream_t s) {
    RUNTIME(cudaMemsetAsync, FORM(_v3020, _v7000), cuMemsetD8Async((CUdeviceptr)to, value, bytes, s), to, value, bytes,
            s);
}
cudaError_t cudaMemPrefetchAsync(const void *memory, size_t bytes, struct cudaMemLocation to, unsigned flags,
                                 cudaStream_t s) {
    CUmemLocation place = {(CUmemLocationType)to.type, to.id};
    RUNTIME(cudaMemPrefetchAsync, _v12020, cuMemPrefetchAsync((CUdeviceptr)memory, bytes, place, flags, s), memory,
            bytes, to, flags, s);
}
cudaError_t cudaMallocAsync(void **pointer, size_t bytes, cudaStream_t s) {
    RUNTIME(cudaMallocAsync, _v11020, cuMemAlloc((CUdeviceptr *)pointer, bytes), pointer, bytes, s);
}
cudaError_t cudaStreamSynchronize(cudaStream_t s) {
    RUNTIME(cudaStreamSynchronize, FORM(_v3020, _v7000), cuStreamSynchronize(s), s);
}
cudaError_t cudaStreamQuery(cudaStream_t s) { RUNTIME(cudaStreamQuery, FORM(_v3020, _v7000), cuStreamQuery(s), s); }
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t s) {
    RUNTIME(cudaEventRecord, FORM(_v3020, _v7000), cuEventRecord(event, s), event, s);
}
cudaError_t cudaStreamWaitEvent(cudaStream_t s, cudaEvent_t event, unsigned flags) {
    RUNTIME(cudaStreamWaitEvent, FORM(_v3020, _v7000), cuStreamWaitEvent(s, event, flags), s, event, flags);
}
cudaError_t cudaStreamBeginCapture(cudaStream_t s, enum cudaStreamCaptureMode mode) {
    RUNTIME(cudaStreamBeginCapture, _v10000, cuStreamBeginCapture(s, (CUstreamCaptureMode)mode), s, mode);
}
cudaError_t cudaStreamEndCapture(cudaStream_t s, cudaGraph_t *graph) {
    RUNTIME(cudaStreamEndCapture, _v10000, cuStreamEndCapture(s, graph), s, graph);
}
cudaError_t cudaGraphLaunch(cudaGraphExec_t graph, cudaStream_t s) {
    RUNTIME(cudaGraphLaunch, _v10000, cuGraphLaunch(graph, s), graph, s);
}

#ifndef CUDA_API_PER_THREAD_DEFAULT_STREAM

static cudaKernel_t kernels;
static __thread int device, last_error;
static __thread cudaLaunchConfig_t pushed;

#undef standin_enter
__attribute__((noinline)) void INNER(struct api_call *call, uint32_t correlation_id) {
    standin_enter(call, correlation_id);
}
#define standin_enter INNER

int runtime_note(int status) { return status && status != cudaErrorNotReady ? last_error = status : status; }

void runtime_use_context(void) {
    CUcontext context = standin_context;
    if (context && !context->is_dead && (int)context->device == device) return;
    cuDevicePrimaryCtxRetain(&context, device);
    cuCtxSetCurrent(context);
}

cudaKernel_t runtime_kernel(const void *host_function) {
    cudaKernel_t kernel = kernels;
    while (kernel->host_function != host_function) kernel = kernel->next;
    return kernel;
}

CUfunction runtime_function(cudaKernel_t kernel) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    struct binary *binary = kernel->binary;
    pthread_mutex_lock(&lock);
    if (binary->contexts[device] != standin_context) cuModuleLoadData(&binary->modules[device], binary->image);
    binary->contexts[device] = standin_context;
    if (!kernel->functions[device])
        cuModuleGetFunction(&kernel->functions[device], binary->modules[device], kernel->name);
    pthread_mutex_unlock(&lock);
    return kernel->functions[device];
}

/* What nvcc's code calls. The wrapper's second word points to the fat binary. */
void *__cudaRegisterFatBinary(const void **wrapper) {
    struct binary *binary = calloc(1, sizeof *binary);
    binary->image = wrapper[1];
    return binary;
}
void __cudaRegisterFunction(struct binary *binary, const void *host_function, const char *name) {
    cudaKernel_t kernel = malloc(sizeof *kernel);
    *kernel = (struct CUkern_st){host_function, name, binary, .next = kernels};
    kernels = kernel;
}
void __cudaRegisterFatBinaryEnd(void) {}
void __cudaUnregisterFatBinary(void) {}
char __cudaInitModule(void) { return 0; }
cudaError_t __cudaGetKernel(cudaKernel_t *kernel, const void *f) {
    UNTYPED(__cudaGetKernel_v13000, DONE(*kernel = runtime_kernel(f)));
}
unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared, cudaStream_t s) {
    UNTYPED(__cudaPushCallConfiguration_v13000, DONE(pushed = (cudaLaunchConfig_t){grid, block, shared, s, NULL, 0}));
}
cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared, cudaStream_t *s) {
    UNTYPED(__cudaPopCallConfiguration_v13000, DONE(*grid = pushed.gridDim, *block = pushed.blockDim,
                                                    *shared = pushed.dynamicSmemBytes, *s = pushed.stream));
}

cudaError_t cudaGetLastError(void) {
    int error = last_error;
    last_error = 0;
    standin_start();
    TRACED(RUNTIME, cudaGetLastError_v3020, char, error, 0);
}
cudaError_t cudaGetDeviceCount(int *count) { RUNTIME(cudaGetDeviceCount, _v3020, cuDeviceGetCount(count), count); }
cudaError_t cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr which, int number) {
    RUNTIME(cudaDeviceGetAttribute, _v5000, DONE(*value = which == cudaDevAttrConcurrentManagedAccess), value, which,
            number);
}
cudaError_t cudaSetDevice(int number) {
    device = number;
    RUNTIME(cudaSetDevice, _v3020, CUDA_SUCCESS, number);
}
cudaError_t cudaDeviceSynchronize(void) {
    UNTYPED(cudaDeviceSynchronize_v3020, (runtime_use_context(), cuCtxSynchronize()));
}
cudaError_t cudaDeviceReset(void) { UNTYPED(cudaDeviceReset_v3020, cuDevicePrimaryCtxReset(device)); }
cudaError_t cudaMalloc(void **pointer, size_t bytes) {
    RUNTIME(cudaMalloc, _v3020, cuMemAlloc((CUdeviceptr *)pointer, bytes), pointer, bytes);
}
cudaError_t cudaMallocPitch(void **pointer, size_t *pitch, size_t width, size_t height) {
    RUNTIME(cudaMallocPitch, _v3020, cuMemAlloc((CUdeviceptr *)pointer, (*pitch = width) * height), pointer, pitch,
            width, height);
}
cudaError_t cudaMalloc3D(struct cudaPitchedPtr *pointer, struct cudaExtent size) {
    RUNTIME(cudaMalloc3D, _v3020, cuMemAlloc((CUdeviceptr *)&pointer->ptr, size.width * size.height * size.depth),
            pointer, size);
}
cudaError_t cudaMallocManaged(void **pointer, size_t bytes, unsigned flags) {
    RUNTIME(cudaMallocManaged, _v6000, cuMemAllocManaged((CUdeviceptr *)pointer, bytes, flags), pointer, bytes, flags);
}
cudaError_t cudaHostAlloc(void **pointer, size_t bytes, unsigned flags) {
    RUNTIME(cudaHostAlloc, _v3020, cuMemHostAlloc(pointer, bytes, flags), pointer, bytes, flags);
}
cudaError_t cudaFree(void *pointer) { RUNTIME(cudaFree, _v3020, cuMemFree((CUdeviceptr)pointer), pointer); }
cudaError_t cudaStreamCreate(cudaStream_t *stream) {
    RUNTIME(cudaStreamCreate, _v3020, cuStreamCreate(stream, 0), stream);
}
cudaError_t cudaEventCreate(cudaEvent_t *event) { RUNTIME(cudaEventCreate, _v3020, cuEventCreate(event, 0), event); }
cudaError_t cudaEventQuery(cudaEvent_t event) { RUNTIME(cudaEventQuery, _v3020, cuEventQuery(event), event); }
cudaError_t cudaEventSynchronize(cudaEvent_t event) {
    RUNTIME(cudaEventSynchronize, _v3020, cuEventSynchronize(event), event);
}
cudaError_t cudaEventElapsedTime(float *ms, cudaEvent_t from, cudaEvent_t to) {
    RUNTIME(cudaEventElapsedTime, _v12080, DONE(*ms = (float)(to->time_ns - from->time_ns) / 1e6f), ms, from, to);
}
cudaError_t cudaGraphInstantiate(cudaGraphExec_t *ready, cudaGraph_t graph, unsigned long long flags) {
    RUNTIME(cudaGraphInstantiate, _v12000, DONE(*ready = (cudaGraphExec_t)graph), ready, graph, flags);
}

#endif
