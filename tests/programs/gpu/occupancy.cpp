// NVIDIA's own calculator. Reads a device and a kernel's shape from each line, and prints the resident warps.
#include <cuda_occupancy.h>

#include <iostream>

int main() {
    cudaOccDeviceProp device;
    cudaOccFuncAttributes kernel;
    int threads = 0;
    size_t shared = 0;
    while (std::cin >> device.computeMajor >> device.computeMinor >> device.maxThreadsPerMultiprocessor >>
           device.sharedMemPerMultiprocessor >> threads >> kernel.numRegs >> shared) {
        device.reservedSharedMemPerBlock = device.computeMajor >= 8 ? 1024 : 0;
        device.sharedMemPerBlockOptin = device.sharedMemPerMultiprocessor - device.reservedSharedMemPerBlock;
        device.sharedMemPerBlock = 49152;
        device.regsPerBlock = device.regsPerMultiprocessor = 65536;
        device.maxThreadsPerBlock = kernel.maxThreadsPerBlock = 1024;
        device.warpSize = 32;
        device.numSms = 100;
        kernel.shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN;
        kernel.maxDynamicSharedSizeBytes = device.sharedMemPerBlockOptin;
        cudaOccDeviceState state;
        cudaOccResult result;
        if (cudaOccMaxActiveBlocksPerMultiprocessor(&result, &device, &kernel, &state, threads, shared)) return 1;
        std::cout << result.activeBlocksPerMultiprocessor * ((threads + 31) / 32) << "\n";
    }
}
