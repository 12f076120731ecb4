/* The stand-in's devices, memory, modules and launches. */
#include "stand_in.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <vector>

namespace {

enum { REGISTERS = 40, STATIC_SHARED_BYTES = 256, RESIDENT_THREADS = 2048, SHARED_BYTES = 65536 };
enum { HOST, DEVICE, MANAGED };

struct Memory {
    int type, device;
};

struct Configuration {
    dim3 grid, block;
    size_t shared;
    hipStream_t stream;
    long first_argument;
};

auto &kernels = *new std::map<const void *, std::string>;
auto &memory = *new std::map<const void *, Memory>;
auto &arrays = *new std::map<const void *, hipChannelFormatDesc>;
auto &unloaded_functions = *new std::vector<void *>;
auto &module_functions = *new std::map<hipModule_t, std::vector<void *>>;
thread_local std::vector<Configuration> configurations;

hipError_t launch(Call &&call, const void *function, unsigned threads, void **arguments, hipStream_t stream) {
    if (!kernels.count(function)) return call.end(hipErrorInvalidDeviceFunction);
    if (threads == 0 || threads > 1024) return call.end(hipErrorInvalidConfiguration);
    return call.enqueue(stream, *(long *)arguments[0]);
}

hipError_t then_record(hipError_t result, hipEvent_t event, hipStream_t stream) {
    /* The real library also calls its own exported functions. */
    return result == hipSuccess && event ? hipEventRecord(event, stream) : result;
}

hipError_t allocate(Call &&call, void **result, size_t bytes, int type) {
    if (bytes >> 40) return call.end(hipErrorOutOfMemory);
    memory[ *result = type == DEVICE ? new_handle(4) : calloc(bytes, 1)] = {type, current_device};
    return call.end();
}

hipError_t load(Call &&call, hipModule_t *module, bool is_there) {
    *module = (hipModule_t)new_handle(5);
    return call.end(is_there ? hipSuccess : hipErrorFileNotFound);
}

bool exists(const char *path) {
    FILE *file = fopen(path, "r");
    return file && !fclose(file);
}

hipError_t occupancy(Call &&call, int *blocks, const void *function, int threads, size_t shared) {
    if (!kernels.count(function) || threads <= 0) return call.end(hipErrorInvalidValue);
    *blocks = std::min(RESIDENT_THREADS / threads, SHARED_BYTES / (int)(shared + STATIC_SHARED_BYTES));
    return call.end();
}

} // namespace

extern "C" {

hipError_t hipRuntimeGetVersion(int *version) {
    *version = is_version_7() ? 70051831 : 50221153;
    return Call(__func__).end();
}

hipError_t hipGetDevice(int *device) {
    *device = current_device;
    return Call(__func__).end();
}

hipError_t hipSetDevice(int device) {
    Call call(__func__, device);
    if (device < 0 || device >= DEVICES) return call.end(hipErrorInvalidDevice);
    current_device = device;
    return call.end();
}

hipError_t hipDeviceGetName(char *name, int bytes, int device) {
    snprintf(name, bytes, "Stand-in %d", device);
    return Call(__func__, device).end();
}

hipError_t hipDeviceGetPCIBusId(char *id, int bytes, int device) {
    snprintf(id, bytes, "0000:0%d:00.0", device);
    return Call(__func__, device).end();
}

hipError_t hipDeviceGetAttribute(int *value, hipDeviceAttribute_t attribute, int device) {
    Call call(__func__, attribute, device);
    switch (attribute) {
    case hipDeviceAttributeMultiprocessorCount: *value = 104; break;
    case hipDeviceAttributeWarpSize: *value = 64; break;
    case hipDeviceAttributeMaxThreadsPerMultiProcessor: *value = RESIDENT_THREADS; break;
    case hipDeviceAttributeComputeCapabilityMajor: *value = 9; break;
    case hipDeviceAttributeComputeCapabilityMinor: *value = 0; break;
    default: return call.end(hipErrorInvalidValue);
    }
    return call.end();
}

hipError_t hipMalloc(void **result, size_t bytes) {
    return allocate(Call(__func__, result, bytes), result, bytes, DEVICE);
}

hipError_t hipHostMalloc(void **result, size_t bytes, unsigned flags) {
    return allocate(Call(__func__, result, bytes, flags), result, bytes, HOST);
}

hipError_t hipMallocManaged(void **result, size_t bytes, unsigned flags) {
    return allocate(Call(__func__, result, bytes, flags), result, bytes, MANAGED);
}

hipError_t hipMalloc3DArray(hipArray **result, const hipChannelFormatDesc *channels, hipExtent extent, unsigned flags) {
    Call call(__func__, result, channels, extent, flags);
    arrays[ *result = (hipArray *)new_handle(4)] = *channels;
    return call.end();
}

hipError_t hipGetChannelDesc(hipChannelFormatDesc *channels, hipArray_const_t array) {
    Call call(__func__, array);
    *channels = arrays.at(array);
    return call.end();
}

hipError_t hipPointerGetAttributes(hipPointerAttribute_t *attributes, const void *address) {
    Call call(__func__, address);
    *attributes = {};
    if (!memory.count(address)) return call.end(is_version_7() ? hipSuccess : hipErrorInvalidValue);
    auto [type, device] = memory[address];
    int number = is_version_7() ? type + 1 : type == DEVICE ? hipMemoryTypeDevice : hipMemoryTypeHost;
    *attributes = {(hipMemoryType)number, device, nullptr, nullptr, type == MANAGED, 0};
    return call.end();
}

/* Registration needs no running library, and comes before its exit handler is set up. */
void **__hipRegisterFatBinary(const void *) { return (void **)new_handle(5); }
void __hipUnregisterFatBinary(void **) {}
void __hipRegisterVar(void **, void *, char *, char *, int, size_t, int, int) {}

void __hipRegisterFunction(void **, const void *stub, char *, const char *name, unsigned, void *, void *, dim3 *,
                           dim3 *, int *) {
    kernels[stub] = name;
}

hipError_t hipModuleLoad(hipModule_t *module, const char *path) {
    return load(Call(__func__, module, path), module, exists(path));
}

hipError_t hipModuleLoadData(hipModule_t *module, const void *image) {
    return load(Call(__func__, module, image), module, image);
}

/* As the allocator would, this has the handles of an unloaded module's functions used again. */
hipError_t hipModuleUnload(hipModule_t module) {
    Call call(__func__, module);
    for (void *function : module_functions[module]) kernels.erase(function), unloaded_functions.push_back(function);
    return call.end();
}

hipError_t hipModuleGetFunction(hipFunction_t *function, hipModule_t module, const char *name) {
    Call call(__func__, function, module, name);
    if (unloaded_functions.empty()) unloaded_functions.push_back(new_handle(6));
    kernels[ *function = (hipFunction_t)unloaded_functions.back()] = name;
    unloaded_functions.pop_back();
    module_functions[module].push_back(*function);
    return call.end();
}

hipError_t hipGetFuncBySymbol(hipFunction_t *function, const void *stub) {
    Call call(__func__, stub);
    kernels[ *function = (hipFunction_t)new_handle(6)] = kernels.at(stub);
    return call.end();
}

const char *hipKernelNameRef(const hipFunction_t function) {
    Call call(__func__, function);
    return kernels.at(function).c_str();
}

hipError_t hipFuncGetAttributes(hipFuncAttributes *attributes, const void *stub) {
    Call call(__func__, stub);
    *attributes = {};
    attributes->numRegs = REGISTERS;
    attributes->sharedSizeBytes = STATIC_SHARED_BYTES;
    return call.end(kernels.count(stub) ? hipSuccess : hipErrorInvalidDeviceFunction);
}

hipError_t hipFuncGetAttribute(int *value, hipFunction_attribute attribute, hipFunction_t function) {
    Call call(__func__, attribute, function);
    if (!kernels.count(function)) return call.refuse(hipErrorInvalidHandle, "no such function");
    *value = attribute == HIP_FUNC_ATTRIBUTE_NUM_REGS            ? REGISTERS
             : attribute == HIP_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES ? STATIC_SHARED_BYTES
                                                                 : 0;
    return call.end();
}

hipError_t hipOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, const void *stub, int threads, size_t shared) {
    return occupancy(Call(__func__, stub, threads, shared), blocks, stub, threads, shared);
}

hipError_t hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, hipFunction_t function, int threads,
                                                              size_t shared) {
    return occupancy(Call(__func__, function, threads, shared), blocks, function, threads, shared);
}

hipError_t __hipPushCallConfiguration(dim3 grid, dim3 block, size_t shared, hipStream_t stream) {
    configurations.push_back({grid, block, shared, stream, 0});
    return Call(__func__).end();
}

hipError_t __hipPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared, hipStream_t *stream) {
    Configuration last = configurations.back();
    configurations.pop_back();
    *grid = last.grid, *block = last.block, *shared = last.shared, *stream = last.stream;
    return Call(__func__).end();
}

hipError_t hipConfigureCall(dim3 grid, dim3 block, size_t shared, hipStream_t stream) {
    configurations.push_back({grid, block, shared, stream, 0});
    return Call(__func__, grid, block, shared, stream).end();
}

hipError_t hipSetupArgument(const void *argument, size_t, size_t offset) {
    if (offset == 0) configurations.back().first_argument = *(const long *)argument;
    return Call(__func__).end();
}

hipError_t hipLaunchByPtr(const void *stub) {
    Configuration last = configurations.back();
    configurations.pop_back();
    void *argument = &last.first_argument;
    return launch(Call(__func__, stub), stub, last.block.x, &argument, last.stream);
}

#define STUB_LAUNCH(name, shared_type)                                                                                 \
    hipError_t name(const void *stub, dim3 grid, dim3 block, void **arguments, shared_type shared,                     \
                    hipStream_t stream) {                                                                              \
        return launch(Call(__func__, stub, grid, block, arguments, shared, stream), stub, block.x, arguments, stream); \
    }
STUB_LAUNCH(hipLaunchKernel, size_t)
STUB_LAUNCH(hipLaunchKernel_spt, size_t)
STUB_LAUNCH(hipLaunchCooperativeKernel, unsigned)
STUB_LAUNCH(hipLaunchCooperativeKernel_spt, unsigned)

hipError_t hipExtLaunchKernel(const void *stub, dim3 grid, dim3 block, void **arguments, size_t shared,
                              hipStream_t stream, hipEvent_t start, hipEvent_t stop, int flags) {
    hipError_t result = launch(Call(__func__, stub, grid, block, arguments, shared, stream, start, stop, flags), stub,
                               block.x, arguments, stream);
    return then_record(result, stop, stream);
}

hipError_t hipLaunchKernelExC(const LaunchConfig *config, const void *stub, void **arguments) {
    if (!config) return Call(__func__).end(hipErrorInvalidConfiguration);
    return launch(Call(__func__, config, stub, arguments), stub, config->block.x, arguments, config->stream);
}

hipError_t hipDrvLaunchKernelEx(const ModuleLaunchConfig *config, hipFunction_t f, void **arguments, void **extra) {
    return launch(Call(__func__, config, f, arguments, extra), f, config->block[0], arguments, config->stream);
}

#define MODULE_PARAMETERS(shared_type)                                                                                 \
    hipFunction_t f, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz, shared_type shared, \
        hipStream_t stream, void **arguments
#define MODULE_LAUNCH(...)                                                                                             \
    launch(Call(__func__, f, gx, gy, gz, bx, by, bz, shared, stream, arguments, __VA_ARGS__), f, bx, arguments, stream)

hipError_t hipModuleLaunchKernel(MODULE_PARAMETERS(unsigned), void **extra) { return MODULE_LAUNCH(extra); }
hipError_t hipModuleLaunchCooperativeKernel(MODULE_PARAMETERS(unsigned)) { return MODULE_LAUNCH(0); }

#define EVENT_LAUNCH(name, flags, ...)                                                                                 \
    hipError_t name(MODULE_PARAMETERS(size_t), void **extra, hipEvent_t start, hipEvent_t stop, ##__VA_ARGS__) {       \
        hipError_t result = MODULE_LAUNCH(extra, start, stop, flags);                                                  \
        return then_record(result, stop, stream);                                                                      \
    }
EVENT_LAUNCH(hipExtModuleLaunchKernel, flags, unsigned flags)
EVENT_LAUNCH(MANGLED_EXT, flags, unsigned flags)
EVENT_LAUNCH(hipHccModuleLaunchKernel, 0)
EVENT_LAUNCH(MANGLED_HCC, 0)

#define DEVICE_LAUNCHES(name, type, count_type, arguments)                                                             \
    hipError_t name(type *list, count_type count, unsigned flags) {                                                    \
        Call call(__func__, list, count, flags);                                                                       \
        for (type *one = list; one < list + count; one++) call.enqueue(one->stream, *(long *)one->arguments[0]);       \
        return call.end();                                                                                             \
    }
DEVICE_LAUNCHES(hipLaunchCooperativeKernelMultiDevice, hipLaunchParams, int, args)
DEVICE_LAUNCHES(hipExtLaunchMultiKernelMultiDevice, hipLaunchParams, int, args)
DEVICE_LAUNCHES(hipModuleLaunchCooperativeKernelMultiDevice, ModuleDeviceLaunch, unsigned, arguments)
}
