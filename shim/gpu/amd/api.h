/* The part of HIP's binary interface that this back end needs, so that it builds without HIP. It holds for ROCm 5 to 7
 * except where it says otherwise. tests/gpu/test_hip_declarations.py compares it with HIP's headers. */
#pragma once

#include "core/sys.h"

typedef int hip_error;

enum {
    HIP_OK = 0,
    HIP_INVALID_VALUE = 1,
    HIP_NOT_READY = 600,
    HIP_NOT_SUPPORTED = 801,
    HIP_CAPTURE_WRONG_THREAD = 908,
};

enum { HIP_STREAM_LEGACY = 1, HIP_STREAM_PER_THREAD = 2, HIP_CPU_DEVICE = -1 };
enum { HIP_NOT_CAPTURING = 0, HIP_CAPTURE_RELAXED = 2 };
enum { HIP_COPY_H2H, HIP_COPY_H2D, HIP_COPY_D2H, HIP_COPY_D2D, HIP_COPY_DEFAULT };
enum { HIP_FUNCTION_SHARED_BYTES = 1, HIP_FUNCTION_REGISTERS = 4 };

enum {
    HIP_DEVICE_MAJOR = 23,
    HIP_DEVICE_RESIDENT_THREADS = 57,
    HIP_DEVICE_MINOR = 61,
    HIP_DEVICE_MULTIPROCESSORS = 63,
    HIP_DEVICE_WARP_THREADS = 87,
};

/* ROCm 6 renumbered the types of memory, and widened the fields of one struct. */
enum { HIP_VERSION_6 = 60000000 };
enum { HIP5_MEMORY_HOST, HIP5_MEMORY_DEVICE, HIP5_MEMORY_ARRAY, HIP5_MEMORY_UNIFIED };
enum { HIP6_MEMORY_UNREGISTERED, HIP6_MEMORY_HOST, HIP6_MEMORY_DEVICE, HIP6_MEMORY_ARRAY = 10, HIP6_MEMORY_UNIFIED };

struct hip_dim3 {
    uint32_t x, y, z;
};

struct hip_extent {
    size_t width, height, depth;
};

struct hip_pitched {
    void *address;
    size_t pitch, width, height;
};

struct hip_channels {
    int x_bits, y_bits, z_bits, w_bits, format;
};

struct hip_array_2d {
    size_t width, height;
    int format;
    unsigned channels;
};

struct hip_array_3d {
    size_t width, height, depth;
    int format;
    unsigned channels, flags;
};

struct hip_box {
    void *array;
    struct hip_extent position;
    struct hip_pitched memory;
};

struct hip_copy_3d {
    struct hip_box from, to;
    struct hip_extent extent;
    int kind;
};

struct hip_peer_copy_3d {
    struct hip_box from;
    int from_device;
    struct hip_box to;
    int to_device;
    struct hip_extent extent;
};

struct hip_batched_copy_3d {
    struct hip_operand {
        int type;
        void *address;
        size_t layout[3];
    } from, to;
    struct hip_extent extent;
    int order;
    unsigned flags;
};

struct hip_driver_copy_2d {
    struct {
        size_t x, y;
        int memory_type;
        void *host, *device, *array;
        size_t pitch;
    } from, to;
    size_t width, height;
};

#define DRIVER_COPY_3D(name, number)                                                                                   \
    struct name {                                                                                                      \
        struct {                                                                                                       \
            number x, y, z, level;                                                                                     \
            int memory_type;                                                                                           \
            void *host, *device, *array;                                                                               \
            number pitch, height;                                                                                      \
        } from, to;                                                                                                    \
        number width, height, depth;                                                                                   \
    }
DRIVER_COPY_3D(hip5_driver_copy_3d, unsigned);
DRIVER_COPY_3D(hip6_driver_copy_3d, size_t);

struct hip_device_launch {
    void *function;
    struct hip_dim3 grid, block;
    void *arguments;
    size_t shared;
    void *stream;
};

struct hip_module_device_launch {
    void *function;
    struct hip_dim3 grid, block;
    unsigned shared;
    void *stream, *arguments;
};

struct hip_launch_config {
    struct hip_dim3 grid, block;
    size_t shared;
    void *stream, *attributes;
    unsigned attribute_count;
};

struct hip_module_launch_config {
    struct hip_dim3 grid, block;
    unsigned shared;
    void *stream, *attributes;
    unsigned attribute_count;
};

struct hip_function_attributes {
    int binary_version, cache_mode;
    size_t constant_bytes, local_bytes;
    int most_dynamic_shared_bytes, most_threads, registers, carveout, ptx_version;
    size_t shared_bytes;
};

struct hip_pointer_attributes {
    int memory_type, device;
    void *on_device, *on_host;
    int is_managed;
    unsigned flags;
};

/* What the back end calls for itself. */
hip_error hipRuntimeGetVersion(int *version);
hip_error hipGetDevice(int *device);
hip_error hipSetDevice(int device);
hip_error hipDeviceGetName(char *name, int bytes, int device);
hip_error hipDeviceGetPCIBusId(char *id, int bytes, int device);
hip_error hipDeviceGetUuid(void *uuid, int device);
hip_error hipDeviceGetAttribute(int *value, int attribute, int device);
int hipGetStreamDeviceId(void *stream);
hip_error hipStreamIsCapturing(void *stream, int *status);
hip_error hipThreadExchangeStreamCaptureMode(int *mode);
hip_error hipEventCreate(void **event);
hip_error hipEventDestroy(void *event);
hip_error hipEventElapsedTime(float *milliseconds, void *start, void *end);
hip_error hipPointerGetAttributes(struct hip_pointer_attributes *attributes, const void *address);
hip_error hipGetChannelDesc(struct hip_channels *channels, const void *array);
const char *hipKernelNameRef(const void *function);
hip_error hipFuncGetAttributes(struct hip_function_attributes *attributes, const void *stub);
hip_error hipFuncGetAttribute(int *value, int attribute, const void *function);
hip_error hipOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, const void *stub, int threads, size_t shared);
hip_error hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, const void *function, int threads,
                                                             size_t shared);

/* What it wraps without measuring. */
EXPORT hip_error hipGetLastError(void);
EXPORT hip_error hipPeekAtLastError(void);
EXPORT void *__hipRegisterFatBinary(const void *wrapper); /* NOLINT(bugprone-reserved-identifier) */
/* NOLINTNEXTLINE(bugprone-reserved-identifier) */
EXPORT void __hipRegisterFunction(void *binary, const void *stub, char *device_function, const char *name,
                                  unsigned thread_limit, void *thread, void *block, void *block_size, void *grid_size,
                                  int *warp_size);

/* What it measures. */
#include "gpu/amd/parameters.h"
#define FORM(symbol, name, is_per_thread, tally_kind, names, before, after) EXPORT hip_error symbol PARAMETERS names;
#include "gpu/amd/forms.h"
#undef FORM
