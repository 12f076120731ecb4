/* Calls each function that the back end wraps, and prints what should be recorded:
 *
 *     call SYMBOL ALLOCATED_BYTES
 *     work KIND BYTES STREAM        after its call, for each operation
 *
 * The arguments are a code object and the version of ROCm to assume. */
#include <hip/hip_runtime.h>

#include "newer.h"

#include <cstdio>
#include <cstdlib>

#define TEXT(name) #name
#define ALLOCATES(bytes, name, ...) check(TEXT(name), bytes, name(__VA_ARGS__))
#define CALL(name, ...) ALLOCATES(0, name, __VA_ARGS__)
#define WORK(kind, bytes, stream) printf("work %s %d %s\n", #kind, bytes, #stream)
#define ONE(kind, bytes, stream, name, ...) CALL(name, __VA_ARGS__), WORK(kind, bytes, stream)
#define BLOCKING(kind, bytes, name, ...) ONE(kind, bytes, null, name, __VA_ARGS__)
#define QUEUED(kind, bytes, name, ...) ONE(kind, bytes, made, name, __VA_ARGS__, stream)
#define BOTH(kind, bytes, name, ...)                                                                                   \
    BLOCKING(kind, bytes, name, __VA_ARGS__), QUEUED(kind, bytes, name##Async, __VA_ARGS__)
#define ALL_FOUR(kind, bytes, name, ...)                                                                               \
    BOTH(kind, bytes, name, __VA_ARGS__), ONE(kind, bytes, own, name##_spt, __VA_ARGS__),                              \
        ONE(kind, bytes, own, name##Async_spt, __VA_ARGS__, nullptr)

__global__ void built_in(long) {}
__device__ char symbol[64];

/* All static, so that the stand-in can tell their addresses apart. */
static hipStream_t stream, far_stream;
static hipEvent_t start, stop;
static hipModule_t module;
static hipFunction_t loaded;
static hipArray_t array;
static void *device, *device2, *far, *pinned, *managed, *spare;
static char host[64], host2[64], image[1 << 20], path[4096];
static long duration = 1000;
static void *arguments[] = {&duration}, *extra[1];
static bool is_7;

static void check(const char *name, long allocated_bytes, hipError_t result) {
    printf("call %s %ld\n", name, allocated_bytes);
    if (result != hipSuccess || hipPeekAtLastError() != hipSuccess) exit(1);
}

static void allocate() {
    static size_t pitch;
    static hipPitchedPtr pitched;
    static hipArray_t other;
    static hipMipmappedArray_t levels;
    static hipMemGenericAllocationHandle_t handle;
    static hipMemAllocationProp properties;
    static hipChannelFormatDesc four_bytes = {16, 16, 0, 0, hipChannelFormatKindFloat};
    static HIP_ARRAY_DESCRIPTOR flat = {5, 0, HIP_AD_FORMAT_SIGNED_INT16, 4};
    static HIP_ARRAY3D_DESCRIPTOR deep = {5, 3, 2, HIP_AD_FORMAT_FLOAT, 2, 0};
    ALLOCATES(1001, hipMalloc, &device, 1001);
    ALLOCATES(1002, hipMalloc, &device2, 1002);
    ALLOCATES(1003, hipHostMalloc, &pinned, 1003, 2);
    ALLOCATES(1004, hipMallocManaged, &managed, 1004, 1);
    ALLOCATES(1005, hipMallocHost, &spare, 1005);
    ALLOCATES(1006, hipMemAllocHost, &spare, 1006);
    ALLOCATES(1007, hipHostAlloc, &spare, 1007, 1);
    ALLOCATES(1008, hipExtMallocWithFlags, &spare, 1008, 3);
    ALLOCATES(1009, hipMallocAsync, &spare, 1009, stream);
    ALLOCATES(1010, hipMallocFromPoolAsync, &spare, 1010, (hipMemPool_t)host, stream);
    ALLOCATES(1011, hipMemCreate, &handle, 1011, &properties, 1ULL << 40);
    ALLOCATES(35, hipMallocPitch, &spare, &pitch, 5, 7);
    ALLOCATES(77, hipMemAllocPitch, &spare, &pitch, 11, 7, 4);
    ALLOCATES(105, hipMalloc3D, &pitched, hipExtent{3, 5, 7});
    ALLOCATES(36, hipMallocArray, &other, &four_bytes, 9, 0, 1);
    ALLOCATES(420, hipMalloc3DArray, &array, &four_bytes, hipExtent{3, 5, 7}, 2);
    ALLOCATES(128, hipMallocMipmappedArray, &levels, &four_bytes, hipExtent{8, 4, 0}, 3, 2);
    ALLOCATES(40, hipArrayCreate, &other, &flat);
    ALLOCATES(240, hipArray3DCreate, &other, &deep);
    ALLOCATES(240, hipMipmappedArrayCreate, &levels, &deep, 2);
    CALL(hipHostRegister, host, 64, 1), CALL(hipHostUnregister, host);
    CALL(hipFree, host), CALL(hipFreeHost, host), CALL(hipHostFree, host), CALL(hipFreeAsync, host, stream);
    CALL(hipMemRelease, handle), CALL(hipFreeArray, other), CALL(hipArrayDestroy, other);
    CALL(hipFreeMipmappedArray, levels), CALL(hipMipmappedArrayDestroy, levels);
    (void)hipSetDevice(1);
    (void)hipStreamCreateWithFlags(&far_stream, 0);
    ALLOCATES(1012, hipMalloc, &far, 1012);
    (void)hipSetDevice(0);
}

static void load() {
    static int options[2];
    FILE *file = fopen(path, "rb");
    if (!fread(image, 1, sizeof image, file)) exit(1);
    CALL(hipLibraryLoadData, &module, image, options, extra, 1, options + 1, arguments, 2);
    CALL(hipLibraryLoadFromFile, &module, path, options, extra, 1, options + 1, arguments, 2);
    CALL(hipModuleLoadDataEx, &module, image, 1, (hipJitOption *)options, extra);
    CALL(hipModuleLoadData, &module, image);
    CALL(hipModuleLoad, &module, path);
    CALL(hipModuleGetFunction, &loaded, module, "loaded");
}

/* Each has 2 x 3 x 4 blocks of 32 x 4 x 2 threads, and 16128 bytes of shared memory. */
static void launch() {
    enum { SHARED = 16128 };
    const void *stub = (const void *)built_in;
    const dim3 grid(2, 3, 4), block(32, 4, 2);
    static LaunchConfig config = {grid, block, SHARED, stream};
    static ModuleLaunchConfig module_config = {{2, 3, 4}, {32, 4, 2}, SHARED, stream};
    static hipLaunchParams list[] = {{(void *)stub, grid, block, arguments, SHARED, stream},
                                     {(void *)stub, grid, block, arguments, SHARED, far_stream}};
    static ModuleDeviceLaunch module_list[] = {{loaded, {2, 3, 4}, {32, 4, 2}, SHARED, stream, arguments},
                                               {loaded, {2, 3, 4}, {32, 4, 2}, SHARED, far_stream, arguments}};
    QUEUED(built_in, 0, hipLaunchKernel, stub, grid, block, arguments, SHARED);
    ONE(built_in, 0, null, hipLaunchKernel, stub, grid, block, arguments, SHARED, nullptr);
    ONE(built_in, 0, own, hipLaunchKernel, stub, grid, block, arguments, SHARED, hipStreamPerThread);
    ONE(built_in, 0, far, hipLaunchKernel, stub, grid, block, arguments, SHARED, far_stream);
    ONE(built_in, 0, own, hipLaunchKernel_spt, stub, grid, block, arguments, SHARED, nullptr);
    QUEUED(built_in, 0, hipLaunchCooperativeKernel, stub, grid, block, arguments, SHARED);
    QUEUED(built_in, 0, hipLaunchCooperativeKernel_spt, stub, grid, block, arguments, SHARED);
    ONE(built_in, 0, made, hipExtLaunchKernel, stub, grid, block, arguments, SHARED, stream, start, stop, 1);
    ONE(built_in, 0, made, hipLaunchKernelExC, &config, stub, arguments);
    CALL(hipConfigureCall, grid, block, SHARED, stream), CALL(hipConfigureCall, grid, block, SHARED, nullptr);
    (void)hipSetupArgument(&duration, 8, 0), BLOCKING(built_in, 0, hipLaunchByPtr, stub);
    (void)hipSetupArgument(&duration, 8, 0), ONE(built_in, 0, made, hipLaunchByPtr, stub);
    ONE(loaded, 0, made, hipModuleLaunchKernel, loaded, 2, 3, 4, 32, 4, 2, SHARED, stream, arguments, extra);
    ONE(loaded, 0, made, hipModuleLaunchCooperativeKernel, loaded, 2, 3, 4, 32, 4, 2, SHARED, stream, arguments);
    ONE(loaded, 0, made, hipDrvLaunchKernelEx, &module_config, loaded, arguments, extra);
#define IN_THREADS loaded, 50, 12, 8, 32, 4, 2, SHARED, stream, arguments, extra, start, stop
    ONE(loaded, 0, made, hipExtModuleLaunchKernel, IN_THREADS, 1);
    ONE(loaded, 0, made, MANGLED_EXT, IN_THREADS, 1);
    ONE(loaded, 0, made, hipHccModuleLaunchKernel, IN_THREADS);
    ONE(loaded, 0, made, MANGLED_HCC, IN_THREADS);
    ONE(built_in, 0, made, hipLaunchCooperativeKernelMultiDevice, list, 2, 1), WORK(built_in, 0, far);
    ONE(built_in, 0, made, hipExtLaunchMultiKernelMultiDevice, list, 2, 1), WORK(built_in, 0, far);
    ONE(loaded, 0, made, hipModuleLaunchCooperativeKernelMultiDevice, module_list, 2, 1), WORK(loaded, 0, far);
}

static void copy() {
    const hipMemcpyKind up = hipMemcpyHostToDevice, down = hipMemcpyDeviceToHost, any = hipMemcpyDefault;
    ALL_FOUR(H2D, 11, hipMemcpy, device, host, 11, up);
    BOTH(D2H, 12, hipMemcpy, host, device, 12, down);
    BOTH(D2D, 13, hipMemcpy, device, device2, 13, hipMemcpyDeviceToDevice);
    BOTH(H2H, 14, hipMemcpy, host, host2, 14, hipMemcpyHostToHost);
    BOTH(H2D, 15, hipMemcpy, device, host, 15, any);
    BOTH(D2H, 16, hipMemcpy, pinned, device, 16, any);
    BOTH(D2D, 17, hipMemcpy, device2, device, 17, any);
    BOTH(P2P, 18, hipMemcpy, far, device, 18, any);
    BOTH(H2H, 19, hipMemcpy, pinned, host, 19, any);
    BOTH(unknown, 20, hipMemcpy, managed, host, 20, any);
    QUEUED(H2D, 21, hipMemcpyWithStream, device, host, 21, up);
    BOTH(H2D, 22, hipMemcpyHtoD, device, host, 22);
    BOTH(D2H, 23, hipMemcpyDtoH, host, device, 23);
    BOTH(D2D, 24, hipMemcpyDtoD, device, device2, 24);
    BOTH(P2P, 25, hipMemcpyPeer, far, 1, device, 0, 25);
    BOTH(D2D, 26, hipMemcpyPeer, device2, 0, device, 0, 26);
    ALL_FOUR(H2D, 27, hipMemcpyToSymbol, (const void *)symbol, host, 27, 1, any);
    ALL_FOUR(D2H, 28, hipMemcpyFromSymbol, host, (const void *)symbol, 28, 1, any);
    BOTH(H2D, 29, hipMemcpyHtoA, array, 1, host, 29);
    BOTH(D2H, 30, hipMemcpyAtoH, host, array, 1, 30);
    BLOCKING(D2D, 31, hipMemcpyDtoA, array, 1, device, 31);
    BLOCKING(D2D, 32, hipMemcpyAtoD, device, array, 1, 32);
    BLOCKING(D2D, 33, hipMemcpyAtoA, array, 1, array, 2, 33);
    BLOCKING(H2D, 34, hipMemcpyToArray, array, 1, 2, host, 34, any);
    BLOCKING(D2H, 35, hipMemcpyFromArray, host, array, 1, 2, 35, any);
    ONE(D2H, 36, own, hipMemcpyFromArray_spt, host, array, 1, 2, 36, down);
    ALL_FOUR(H2D, 15, hipMemcpy2D, device, 8, host, 9, 3, 5, any);
    ALL_FOUR(H2D, 21, hipMemcpy2DToArray, array, 1, 2, host, 9, 3, 7, any);
    ALL_FOUR(D2H, 35, hipMemcpy2DFromArray, host, 9, array, 1, 2, 5, 7, any);
    BLOCKING(D2D, 55, hipMemcpy2DArrayToArray, array, 1, 2, array, 3, 4, 5, 11, any);
    QUEUED(migration_H2D, 37, hipMemPrefetchAsync, managed, 37, 0);
    QUEUED(migration_D2H, 38, hipMemPrefetchAsync, managed, 38, hipCpuDeviceId);
}

static void copy_by_description() {
    auto on_host = (hipMemoryType)(is_7 ? 1 : 0), on_device = (hipMemoryType)(is_7 ? 2 : 1);
    auto in_array = (hipMemoryType)(is_7 ? 10 : 2), unified = (hipMemoryType)(is_7 ? 11 : 3);
    static hip_Memcpy2D flat = {1, 2,        on_host, host,    nullptr, nullptr, 9, 3,
                                4, in_array, nullptr, nullptr, array,   8,       5, 7};
    BOTH(H2D, 35, hipMemcpyParam2D, &flat);
    flat.srcMemoryType = unified, flat.srcDevice = device;
    BLOCKING(D2D, 35, hipDrvMemcpy2DUnaligned, &flat);

    static HIP_MEMCPY3D narrow;
    narrow.srcMemoryType = on_device, narrow.dstMemoryType = on_host;
    narrow.WidthInBytes = 3, narrow.Height = 5, narrow.Depth = 11;
    static WideCopy wide = {{1, 2, 3, 4, on_device}, {1, 2, 3, 4, on_host}, 3, 5, 11};
    BOTH(D2H, 165, hipDrvMemcpy3D, is_7 ? (HIP_MEMCPY3D *)&wide : &narrow);

    static hipMemcpy3DParms box = {nullptr, {}, {device}, nullptr, {}, {host}, {3, 5, 7}, hipMemcpyDefault};
    ALL_FOUR(D2H, 105, hipMemcpy3D, &box);
    box.dstArray = array;
    BOTH(D2D, 420, hipMemcpy3D, &box);
    static PeerCopy between = {{nullptr, {}, {device}, 0}, {nullptr, {}, {far}, 1}, {2, 3, 5}};
    BOTH(P2P, 30, hipMemcpy3DPeer, &between);

    static void *targets[] = {device, device2, host2}, *sources[] = {host, pinned, device};
    static size_t sizes[] = {100, 20, 3}, indices[1], failed;
    QUEUED(H2D, 120, hipMemcpyBatchAsync, targets, sources, sizes, 2, host, indices, 1, &failed);
    QUEUED(unknown, 123, hipMemcpyBatchAsync, targets, sources, sizes, 3, host, indices, 1, &failed);
    static BatchedCopy batch[] = {{{1, host}, {1, device}, {2, 3, 5}}, {{1, host}, {2, array}, {1, 1, 7}}};
    QUEUED(H2D, 58, hipMemcpy3DBatchAsync, 2, batch, &failed, 1ULL << 40);
}

static void set() {
    ALL_FOUR(memset, 41, hipMemset, device, -3, 41);
    BOTH(memset, 42, hipMemsetD8, device, 200, 42);
    BOTH(memset, 86, hipMemsetD16, device, 60000, 43);
    BOTH(memset, 176, hipMemsetD32, device, -7, 44);
    ALL_FOUR(memset, 15, hipMemset2D, device, 8, 1, 3, 5);
    BOTH(memset, 15, hipMemsetD2D8, device, 64, 200, 3, 5);
    BOTH(memset, 30, hipMemsetD2D16, device, 64, 60000, 3, 5);
    BOTH(memset, 60, hipMemsetD2D32, device, 64, 4000000000, 3, 5);
    ALL_FOUR(memset, 105, hipMemset3D, (hipPitchedPtr{device, 8, 9, 10}), 1, (hipExtent{3, 5, 7}));
}

static void use_graphs() {
    static hipGraph_t graph;
    static hipGraphExec_t ready;
    const hipStreamCaptureMode mode = hipStreamCaptureModeThreadLocal;
    CALL(hipStreamBeginCapture, stream, mode), CALL(hipMemsetAsync, device, 0, 1, stream);
    CALL(hipStreamEndCapture, stream, &graph);
    CALL(hipStreamBeginCapture_spt, nullptr, mode), CALL(hipMemsetAsync_spt, device, 0, 1, nullptr);
    CALL(hipStreamEndCapture_spt, nullptr, &graph);
    CALL(hipStreamBeginCaptureToGraph, stream, graph, host, host2, 1, mode), CALL(hipMemsetAsync, device, 0, 1, stream);
    CALL(hipStreamEndCapture, stream, &graph);
    (void)hipGraphInstantiate(&ready, graph, nullptr, nullptr, 0);
    QUEUED(graph, 0, hipGraphLaunch, ready);
    ONE(graph, 0, own, hipGraphLaunch_spt, ready, nullptr);
}

static void wait() {
    CALL(hipEventRecord, start, stream), CALL(hipEventRecord_spt, stop, nullptr);
    CALL(hipEventRecordWithFlags, start, stream, 1);
    CALL(hipStreamWaitEvent, stream, stop, 1), CALL(hipStreamWaitEvent_spt, nullptr, start, 1);
    CALL(hipStreamWaitValue32, stream, device, 1, 2, 3),
        CALL(hipStreamWaitValue64, stream, device, 1L << 40, 2, 1L << 41);
    CALL(hipEventSynchronize, stop), CALL(hipEventQuery, stop);
    CALL(hipStreamSynchronize, stream), CALL(hipStreamQuery, stream);
    CALL(hipStreamSynchronize_spt, nullptr), CALL(hipStreamQuery_spt, nullptr);
    CALL(hipStreamDestroy, far_stream), CALL(hipCtxSynchronize), CALL(hipDeviceSynchronize), CALL(hipDeviceReset);
}

int main(int, char **words) {
    snprintf(path, sizeof path, "%s", words[1]);
    is_7 = atoi(words[2]) == 7;
    (void)hipStreamCreateWithFlags(&stream, 0), (void)hipEventCreate(&start), (void)hipEventCreate(&stop);
    allocate(), load(), launch(), copy(), copy_by_description(), set(), use_graphs(), wait();
}
