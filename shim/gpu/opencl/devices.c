/* The devices that queues were made for, numbered in that order. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "gpu/opencl/opencl.h"

enum { TEXT_BYTES = 1024, MOST_SIBLINGS = 64 };

static struct device *devices;

/* Leaves `identity` empty if there is none. */
static void identify(cl_device_id handle, const char *name, char *identity, size_t capacity) {
    static const cl_uint queries[] = {CL_DEVICE_UUID_KHR, CL_DEVICE_PCI_BUS_INFO_KHR};
    for (size_t i = 0; i < COUNT(queries); i++) {
        uint64_t words[2] = {0};
        if (FORWARD(clGetDeviceInfo, handle, queries[i], sizeof words, words, NULL) != CL_SUCCESS) continue;
        if (!words[0] && !words[1]) continue;
        snprintf(identity, capacity, "%016" PRIx64 "%016" PRIx64, __builtin_bswap64(words[0]),
                 __builtin_bswap64(words[1]));
        return;
    }
    /* A GPU's place in the list says nothing, since each process of a job may be shown a different one. */
    if (!(ASK(cl_bitfield, clGetDeviceInfo, handle, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_CPU)) return;
    cl_platform_id platform = ASK(cl_platform_id, clGetDeviceInfo, handle, CL_DEVICE_PLATFORM);
    cl_device_id siblings[MOST_SIBLINGS] = {0};
    FORWARD(clGetDeviceIDs, platform, CL_DEVICE_TYPE_ALL, MOST_SIBLINGS, siblings, NULL);
    for (int i = 0; i < MOST_SIBLINGS; i++)
        if (siblings[i] == handle) snprintf(identity, capacity, "%d:%s", i, name);
}

static void describe(const struct gpu_core *core, const struct device *device) {
    char name[TEXT_BYTES] = "", identity[TEXT_BYTES + 8] = "";
    FORWARD(clGetDeviceInfo, device->handle, CL_DEVICE_NAME, sizeof name - 1, name, NULL);
    identify(device->handle, name, identity, sizeof identity);
    cl_uint units = ASK(cl_uint, clGetDeviceInfo, device->handle, CL_DEVICE_MAX_COMPUTE_UNITS);
    core->describe_device(device->id, &(struct hs_gpu_device){.multiprocessors = units}, name, identity);
}

struct device *device_of(const struct gpu_core *core, cl_device_id handle) {
    for (cl_device_id parent; (parent = ASK(cl_device_id, clGetDeviceInfo, handle, CL_DEVICE_PARENT_DEVICE));)
        handle = parent;
    struct device *fresh = malloc(sizeof *fresh), *first = LOAD(devices);
    if (!fresh) return NULL;
    do {
        uint32_t count = 0;
        for (struct device *device = first; device; device = device->next, count++) {
            if (device->handle != handle) continue;
            free(fresh);
            return device;
        }
        *fresh = (struct device){.next = first, .handle = handle, .id = gpu_device_id(HS_GPU_OPENCL, count)};
    } while (!__atomic_compare_exchange_n(&devices, &first, fresh, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE));
    describe(core, fresh);
    return fresh;
}
