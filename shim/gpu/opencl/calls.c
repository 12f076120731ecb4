/* Timed calls, and the wrappers of those that set a program up or wait for its work. */
#include "gpu/opencl/opencl.h"

const char vendor_library[] = "libOpenCL";

void call_begin(struct api_call *call, struct gpu_function *function, const void *call_site) {
    call->core = measuring_core();
    call->returned_ns = call->allocated_bytes = 0;
    call->is_entered = call->core && call->core->enter(&call->gpu, function, call_site);
    call->is_linked = call->is_entered && call->core->wants_links;
}

bool call_returned(struct api_call *call, bool has_succeeded) {
    if (!call->core || !has_succeeded) return false;
    call->program_errno = errno;
    call->returned_ns = call->core->now_ns();
    return true;
}

void call_link(const struct api_call *call, enum hs_gpu_link_kind kind, struct gpu_stream stream, cl_event event) {
    if (call->is_linked) call->core->link(&call->gpu, kind, stream, (uintptr_t)event);
}

void call_end(struct api_call *call) {
    if (call->returned_ns) errno = call->program_errno;
    if (!call->is_entered) return;
    if (call->returned_ns) call->gpu.own_ns += call->core->now_ns() - call->returned_ns;
    call->core->leave(&call->gpu, call->allocated_bytes);
}

#define TIMED(name, parameters, arguments)                                                                             \
    WRAPPER(cl_int, name, UNPACK parameters) {                                                                         \
        TIME_CALL(HS_TALLY_CALL);                                                                                      \
        return FORWARD(name, UNPACK arguments);                                                                        \
    }

#define TIMED_CREATION(type, name, parameters, arguments)                                                              \
    WRAPPER(type, name, UNPACK parameters, cl_int *error) {                                                            \
        TIME_CALL(HS_TALLY_CALL);                                                                                      \
        return CREATE(name, error, UNPACK arguments);                                                                  \
    }

#define DEVICES cl_uint device_count, const cl_device_id *devices
#define ON_ERROR void (*notify)(const char *, const void *, size_t, void *), void *data
#define ON_BUILT void (*notify)(cl_program, void *), void *data

// clang-format off
TIMED(clGetDeviceIDs,
      (cl_platform_id platform, cl_bitfield type, cl_uint capacity, cl_device_id *devices, cl_uint *count),
      (platform, type, capacity, devices, count))
TIMED_CREATION(cl_context, clCreateContext, (const intptr_t *properties, DEVICES, ON_ERROR),
      (properties, device_count, devices, notify, data))
TIMED_CREATION(cl_context, clCreateContextFromType, (const intptr_t *properties, cl_bitfield type, ON_ERROR),
      (properties, type, notify, data))
TIMED_CREATION(cl_program, clCreateProgramWithBinary,
      (cl_context context, DEVICES, const size_t *sizes, const unsigned char **binaries, cl_int *statuses),
      (context, device_count, devices, sizes, binaries, statuses))
TIMED(clBuildProgram, (cl_program program, DEVICES, const char *options, ON_BUILT),
      (program, device_count, devices, options, notify, data))
TIMED(clCompileProgram,
      (cl_program program, DEVICES, const char *options, cl_uint count, const cl_program *headers, const char **names,
       ON_BUILT),
      (program, device_count, devices, options, count, headers, names, notify, data))
TIMED_CREATION(cl_program, clLinkProgram,
      (cl_context context, DEVICES, const char *options, cl_uint count, const cl_program *programs, ON_BUILT),
      (context, device_count, devices, options, count, programs, notify, data))
TIMED(clFlush, (cl_command_queue queue), (queue))
// clang-format on

WRAPPER(cl_int, clGetPlatformIDs, cl_uint capacity, cl_platform_id *platforms, cl_uint *count) {
    TIME_CALL(HS_TALLY_CALL);
    cl_int status = FORWARD_OR(CL_PLATFORM_NOT_FOUND_KHR, clGetPlatformIDs, capacity, platforms, count);
    if (call_returned(&call, status == CL_PLATFORM_NOT_FOUND_KHR || (status == CL_SUCCESS && count && !*count)))
        call.core->complain("gpu=opencl has nothing to measure, since the program found no OpenCL platform");
    return status;
}

WRAPPER(cl_int, clFinish, cl_command_queue handle) {
    TIME_CALL(HS_TALLY_SYNC_STREAM);
    cl_int status = FORWARD(clFinish, handle);
    struct queue *queue =
        call_returned(&call, call.is_linked && status == CL_SUCCESS) ? queue_of(call.core, handle) : NULL;
    if (queue) call_link(&call, HS_LINK_AWAIT_STREAM, stream_of(queue), NULL);
    return status;
}

WRAPPER(cl_int, clWaitForEvents, cl_uint count, const cl_event *events) {
    TIME_CALL(HS_TALLY_SYNC_EVENT);
    cl_int status = FORWARD(clWaitForEvents, count, events);
    if (call_returned(&call, call.is_linked && status == CL_SUCCESS))
        for (cl_uint i = 0; i < count; i++) call_link(&call, HS_LINK_AWAIT_EVENT, (struct gpu_stream){0}, events[i]);
    return status;
}
