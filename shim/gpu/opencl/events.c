/* Takes the times of commands from their events, and keeps the program from seeing that. */
#include <pthread.h>

#include "gpu/opencl/opencl.h"

enum { EVENT, QUEUE }; /* a watch's handles */

/* Found by the launching thread. A look-up needs the loader's lock, and a library's destructor holds that while it
 * waits for the flush thread. */
static void *get_info, *get_time, *release;
#define FOUND(name, known) ((__typeof__(name) *)LOAD(known))

/* The event whose references the program is counting. The flush thread keeps it meanwhile, and says if it has it. */
static struct {
    pthread_mutex_t lock;
    cl_event event;
    bool is_held;
} counted = {.lock = PTHREAD_MUTEX_INITIALIZER};

static uint64_t device_ns(cl_event event, cl_uint moment) {
    cl_ulong time = 0;
    return FOUND(clGetEventProfilingInfo, get_time)(event, moment, sizeof time, &time, NULL) == CL_SUCCESS ? time : 0;
}

static void take_times(struct gpu_watch *watch, cl_event event, struct gpu_clock *clock) {
    uint64_t queued_ns = device_ns(event, CL_PROFILING_COMMAND_QUEUED);
    uint64_t start_ns = queued_ns ? device_ns(event, CL_PROFILING_COMMAND_START) : 0;
    if (!start_ns) return;
    uint64_t end_ns = device_ns(event, CL_PROFILING_COMMAND_END);
    if (end_ns < start_ns) return;
    gpu_clock_observe(clock, queued_ns, watch->launch.time_ns, watch->returned_ns);
    watch->operation.start_ns = gpu_clock_to_host(clock, start_ns);
    watch->operation.end_ns = gpu_clock_to_host(clock, end_ns);
}

static void drop(cl_event event, struct queue *queue) {
    FOUND(clReleaseEvent, release)(event);
    FETCH_ADD(queue->held_events, -1);
}

static bool finish(struct gpu_watch *watch) {
    cl_event event = watch->handles[EVENT];
    struct queue *queue = watch->handles[QUEUE];
    if (event == LOAD(counted.event)) {
        STORE(counted.is_held, true);
        return false;
    }
    cl_int state = CL_INVALID_VALUE;
    FOUND(clGetEventInfo, get_info)(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, NULL);
    if (state > CL_COMPLETE) return false;
    if (state == CL_COMPLETE) take_times(watch, event, &queue->device->clock);
    drop(event, queue);
    return true;
}

void event_watch(const struct api_call *call, struct queue *queue, cl_event event,
                 const struct gpu_operation *operation) {
    if (!event || !vendor_function("clGetEventInfo", &get_info) ||
        !vendor_function("clGetEventProfilingInfo", &get_time) || !vendor_function("clReleaseEvent", &release)) {
        call->core->record(call->gpu.launch, operation);
        return;
    }
    call->core->start(HS_GPU_OPENCL, NULL);
    FETCH_ADD(queue->held_events, 1);
    struct gpu_watch watch = {call->gpu.launch, *operation, call->returned_ns, {event, queue}, finish, false};
    if (!call->core->watch(&watch)) drop(event, queue);
}

static cl_int count_references(const struct gpu_core *core, cl_event event, QUERY) {
    pthread_mutex_lock(&counted.lock);
    STORE(counted.is_held, false);
    STORE(counted.event, event);
    core->flush(true);
    cl_int status = FORWARD(clGetEventInfo, event, what, capacity, value, size);
    if (status == CL_SUCCESS) *(cl_uint *)value -= LOAD(counted.is_held);
    STORE(counted.event, NULL);
    pthread_mutex_unlock(&counted.lock);
    return status;
}

cl_int clGetEventInfo(cl_event event, QUERY) {
    const struct gpu_core *core = value ? measuring_core() : NULL;
    if (core && what == CL_EVENT_REFERENCE_COUNT) return count_references(core, event, what, capacity, value, size);
    if (!core || what != CL_EVENT_COMMAND_EXECUTION_STATUS)
        return FORWARD(clGetEventInfo, event, what, capacity, value, size);
    TIME_CALL(HS_TALLY_CALL);
    cl_int status = FORWARD(clGetEventInfo, event, what, capacity, value, size);
    if (status != CL_SUCCESS) return status;
    bool is_over = *(cl_int *)value <= CL_COMPLETE;
    call_link(&call, is_over ? HS_LINK_AWAIT_EVENT : HS_LINK_POLL_EVENT, (struct gpu_stream){0}, event);
    return status;
}

cl_int clGetEventProfilingInfo(cl_event event, QUERY) {
    if (queue_hides_profiling(ASK(cl_command_queue, clGetEventInfo, event, CL_EVENT_COMMAND_QUEUE)))
        return CL_PROFILING_INFO_NOT_AVAILABLE;
    return FORWARD(clGetEventProfilingInfo, event, what, capacity, value, size);
}

/* It stands for no operation, but its handle may have been that of one. */
WRAPPER(cl_event, clCreateUserEvent, cl_context context, cl_int *error) {
    TIME_CALL(HS_TALLY_CALL);
    cl_event event = CREATE(clCreateUserEvent, error, context);
    if (event) call_link(&call, HS_LINK_MARK_OWN, (struct gpu_stream){0}, event);
    return event;
}
