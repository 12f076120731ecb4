/* HIP's header, and the functions that ROCm 7 has beyond ROCm 5.2. They are weak, so that programs link with either. */
#pragma once

#ifndef __HIP_PLATFORM_AMD__
#define __HIP_PLATFORM_AMD__
#endif
#include <hip/hip_runtime_api.h>

#ifdef __cplusplus
extern "C" {
#endif

#define NEWER __attribute__((weak)) hipError_t

typedef struct {
    dim3 grid, block;
    size_t shared;
    hipStream_t stream;
    void *attributes;
    unsigned attribute_count;
} LaunchConfig;

typedef struct {
    unsigned grid[3], block[3], shared;
    hipStream_t stream;
    void *attributes;
    unsigned attribute_count;
} ModuleLaunchConfig;

typedef struct {
    hipFunction_t function;
    unsigned grid[3], block[3], shared;
    hipStream_t stream;
    void **arguments;
} ModuleDeviceLaunch;

typedef struct {
    hipArray_t array;
    hipPos position;
    hipPitchedPtr memory;
    int device;
} PeerSide;

typedef struct {
    PeerSide from, to;
    hipExtent extent;
} PeerCopy;

typedef struct {
    int type; /* 1 for an address and 2 for an array */
    void *address;
    size_t layout[3];
} Operand;

typedef struct {
    Operand from, to;
    hipExtent extent;
    int order;
    unsigned flags;
} BatchedCopy;

/* HIP_MEMCPY3D, as later versions have it. */
typedef struct {
    struct {
        size_t x, y, z, level;
        int type;
        void *host, *device, *array;
        size_t pitch, height;
    } from, to;
    size_t width, height, depth;
} WideCopy;

#define SIZES unsigned, unsigned, unsigned, unsigned, unsigned, unsigned
#define WITH_EVENTS hipFunction_t, SIZES, size_t, hipStream_t, void **, void **, hipEvent_t, hipEvent_t
#define OPTIONS int *, void **, unsigned

NEWER hipLaunchKernelExC(const LaunchConfig *, const void *, void **);
NEWER hipDrvLaunchKernelEx(const ModuleLaunchConfig *, hipFunction_t, void **, void **);
NEWER hipModuleLaunchCooperativeKernel(hipFunction_t, SIZES, unsigned, hipStream_t, void **);
NEWER hipModuleLaunchCooperativeKernelMultiDevice(ModuleDeviceLaunch *, unsigned, unsigned);
NEWER hipExtModuleLaunchKernel(WITH_EVENTS, unsigned);
NEWER hipHccModuleLaunchKernel(WITH_EVENTS);
/* ROCm 5.2 has those two with C++ linkage. */
#define MANGLED_EXT _Z24hipExtModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_j
#define MANGLED_HCC _Z24hipHccModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_
hipError_t MANGLED_EXT(WITH_EVENTS, unsigned);
hipError_t MANGLED_HCC(WITH_EVENTS);

NEWER hipMemcpyHtoAAsync(hipArray_t, size_t, const void *, size_t, hipStream_t);
NEWER hipMemcpyAtoHAsync(void *, hipArray_t, size_t, size_t, hipStream_t);
NEWER hipMemcpyDtoA(hipArray_t, size_t, void *, size_t);
NEWER hipMemcpyAtoD(void *, hipArray_t, size_t, size_t);
NEWER hipMemcpyAtoA(hipArray_t, size_t, hipArray_t, size_t, size_t);
NEWER hipMemcpy2DArrayToArray(hipArray_t, size_t, size_t, hipArray_t, size_t, size_t, size_t, size_t, hipMemcpyKind);
NEWER hipMemcpy3DPeer(PeerCopy *);
NEWER hipMemcpy3DPeerAsync(PeerCopy *, hipStream_t);
NEWER hipMemcpyBatchAsync(void **, void **, size_t *, size_t, void *, size_t *, size_t, size_t *, hipStream_t);
NEWER hipMemcpy3DBatchAsync(size_t, BatchedCopy *, size_t *, unsigned long long, hipStream_t);
#define MEMSET_2D(name, type)                                                                                          \
    NEWER name(void *, size_t, type, size_t, size_t);                                                                  \
    NEWER name##Async(void *, size_t, type, size_t, size_t, hipStream_t)
MEMSET_2D(hipMemsetD2D8, unsigned char);
MEMSET_2D(hipMemsetD2D16, unsigned short);
MEMSET_2D(hipMemsetD2D32, unsigned);

NEWER hipEventRecordWithFlags(hipEvent_t, hipStream_t, unsigned);
NEWER hipStreamBeginCaptureToGraph(hipStream_t, hipGraph_t, const void *, const void *, size_t, hipStreamCaptureMode);
NEWER hipLibraryLoadData(hipModule_t *, const void *, OPTIONS, OPTIONS);
NEWER hipLibraryLoadFromFile(hipModule_t *, const char *, OPTIONS, OPTIONS);
NEWER hipGetFuncBySymbol(hipFunction_t *, const void *);

NEWER hipGraphLaunch_spt(hipGraphExec_t, hipStream_t);
NEWER hipEventRecord_spt(hipEvent_t, hipStream_t);
NEWER hipStreamBeginCapture_spt(hipStream_t, hipStreamCaptureMode);
NEWER hipStreamEndCapture_spt(hipStream_t, hipGraph_t *);
NEWER hipMemcpyToSymbolAsync_spt(const void *, const void *, size_t, size_t, hipMemcpyKind, hipStream_t);
NEWER hipMemcpyFromSymbolAsync_spt(void *, const void *, size_t, size_t, hipMemcpyKind, hipStream_t);
NEWER hipMemcpyFromArray_spt(void *, hipArray_t, size_t, size_t, size_t, hipMemcpyKind);
NEWER hipMemcpy2DAsync_spt(void *, size_t, const void *, size_t, size_t, size_t, hipMemcpyKind, hipStream_t);
NEWER hipMemcpy2DToArrayAsync_spt(hipArray_t, size_t, size_t, const void *, size_t, size_t, size_t, hipMemcpyKind,
                                  hipStream_t);
NEWER hipMemcpy2DFromArrayAsync_spt(void *, size_t, hipArray_t, size_t, size_t, size_t, size_t, hipMemcpyKind,
                                    hipStream_t);
NEWER hipMemcpy3DAsync_spt(const hipMemcpy3DParms *, hipStream_t);
NEWER hipMemsetAsync_spt(void *, int, size_t, hipStream_t);
NEWER hipMemset2DAsync_spt(void *, size_t, int, size_t, size_t, hipStream_t);
NEWER hipMemset3DAsync_spt(hipPitchedPtr, int, hipExtent, hipStream_t);

#ifdef __cplusplus
}
#endif
