/* The wrappers that allocate and release memory. */
#include "gpu/opencl/opencl.h"

#define ALLOCATION(name, parameters, arguments)                                                                        \
    WRAPPER(cl_mem, name, cl_context context, UNPACK parameters, cl_int *error) {                                      \
        TIME_CALL(HS_TALLY_ALLOCATE);                                                                                  \
        cl_mem memory = CREATE(name, error, context, UNPACK arguments);                                                \
        if (call_returned(&call, memory)) call.allocated_bytes = ASK(size_t, clGetMemObjectInfo, memory, CL_MEM_SIZE); \
        return memory;                                                                                                 \
    }

#define FORMAT cl_bitfield flags, const cl_image_format *format

// clang-format off
ALLOCATION(clCreateBuffer, (cl_bitfield flags, size_t bytes, void *host), (flags, bytes, host))
ALLOCATION(clCreateBufferWithProperties, (const cl_ulong *properties, cl_bitfield flags, size_t bytes, void *host),
           (properties, flags, bytes, host))
ALLOCATION(clCreateImage, (FORMAT, const cl_image_desc *shape, void *host), (flags, format, shape, host))
ALLOCATION(clCreateImageWithProperties, (const cl_ulong *properties, FORMAT, const cl_image_desc *shape, void *host),
           (properties, flags, format, shape, host))
ALLOCATION(clCreateImage2D, (FORMAT, size_t width, size_t height, size_t row, void *host),
           (flags, format, width, height, row, host))
ALLOCATION(clCreateImage3D, (FORMAT, size_t width, size_t height, size_t depth, size_t row, size_t slice, void *host),
           (flags, format, width, height, depth, row, slice, host))
ALLOCATION(clCreatePipe, (cl_bitfield flags, cl_uint packet_bytes, cl_uint packets, const intptr_t *properties),
           (flags, packet_bytes, packets, properties))
// clang-format on

WRAPPER(cl_int, clReleaseMemObject, cl_mem memory) {
    TIME_CALL(HS_TALLY_FREE);
    return FORWARD(clReleaseMemObject, memory);
}

WRAPPER(void *, clSVMAlloc, cl_context context, cl_bitfield flags, size_t bytes, cl_uint alignment) {
    TIME_CALL(HS_TALLY_ALLOCATE);
    void *memory = FORWARD_OR(NULL, clSVMAlloc, context, flags, bytes, alignment);
    if (!call_returned(&call, memory)) return memory;
    call.allocated_bytes = bytes;
    svm_add(memory, bytes);
    return memory;
}

WRAPPER(void, clSVMFree, cl_context context, void *memory) {
    TIME_CALL(HS_TALLY_FREE);
    if (call.core) svm_remove(memory);
    FORWARD_OR((void)0, clSVMFree, context, memory);
}
