/* A kernel's name and shape. They are asked for at each launch, which is cheap, and no handle can go stale. */
#include <stdlib.h>

#include "gpu/opencl/opencl.h"

static struct label *name_of(const struct gpu_core *core, cl_kernel kernel) {
    size_t bytes = 0;
    if (FORWARD(clGetKernelInfo, kernel, CL_KERNEL_FUNCTION_NAME, 0, NULL, &bytes) != CL_SUCCESS || !bytes) return NULL;
    char short_name[128], *name = bytes <= sizeof short_name ? short_name : malloc(bytes);
    bool is_known = name && FORWARD(clGetKernelInfo, kernel, CL_KERNEL_FUNCTION_NAME, bytes, name, NULL) == CL_SUCCESS;
    struct label *label = is_known ? core->kernel(name) : NULL;
    if (name != short_name) free(name);
    return label;
}

struct gpu_operation kernel_operation(const struct gpu_core *core, cl_device_id device, cl_kernel kernel,
                                      cl_uint dimensions, const size_t *global, const size_t *local) {
    struct gpu_operation operation = {.kind = HS_TALLY_KERNEL, .kernel = name_of(core, kernel)};
    operation.static_shared_bytes = ASK(cl_ulong, clGetKernelWorkGroupInfo, kernel, device, CL_KERNEL_LOCAL_MEM_SIZE);
    /* The driver does not tell which size it chose for the work-groups. */
    if (!global || !local) return operation;
    operation.blocks = operation.block_threads = 1;
    for (cl_uint i = 0; i < dimensions; i++) {
        operation.blocks *= local[i] ? (global[i] + local[i] - 1) / local[i] : 0;
        operation.block_threads *= local[i];
    }
    return operation;
}
