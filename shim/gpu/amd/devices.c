/* What the reports say about a device. hipGetDeviceProperties is not used, since its struct changes with the version.
 */
#include <stdio.h>

#include "gpu/amd/amd.h"

static uint32_t attribute(int number, int which) {
    int value = 0;
    return OWN(hipDeviceGetAttribute, &value, which, number) && value > 0 ? (uint32_t)value : 0;
}

void describe_device(const struct gpu_core *core, int number) {
    struct hs_gpu_device device = {
        .multiprocessors = attribute(number, HIP_DEVICE_MULTIPROCESSORS),
        .warp_threads = attribute(number, HIP_DEVICE_WARP_THREADS),
        .compute_major = attribute(number, HIP_DEVICE_MAJOR),
        .compute_minor = attribute(number, HIP_DEVICE_MINOR),
    };
    if (device.warp_threads) device.most_warps = attribute(number, HIP_DEVICE_RESIDENT_THREADS) / device.warp_threads;

    char name[256] = "", bus[32] = "", identity[sizeof bus + 40];
    unsigned long long uuid[2] = {0};
    OWN(hipDeviceGetName, name, sizeof name - 1, number);
    /* Partitions of one GPU share a bus id, and some GPUs have no UUID. */
    OWN(hipDeviceGetPCIBusId, bus, sizeof bus - 1, number);
    OWN(hipDeviceGetUuid, uuid, number);
    snprintf(identity, sizeof identity, "%s/%016llx%016llx", bus, uuid[0], uuid[1]);
    core->describe_device(gpu_device_id(HS_GPU_AMD, (uint32_t)number), &device, *name ? name : "AMD GPU", identity);
}
