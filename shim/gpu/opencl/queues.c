/* Command queues. Each gets the profiling flag, and the program is shown the queue that it asked for.
 *
 * An event keeps its queue and its context alive. So before the program lets go of those, or counts their references,
 * the flush thread lets go of the events that are over. */
#include <stdlib.h>
#include <string.h>

#include "gpu/opencl/opencl.h"

enum { BUCKETS = 1024 };

static struct queue *buckets[BUCKETS];
static bool has_orphans; /* events were still held when their queue was released */

static struct queue **bucket_of(cl_command_queue handle) { return &buckets[hash_mix(0, (uintptr_t)handle) % BUCKETS]; }

static struct queue *find(cl_command_queue handle) {
    struct queue *queue = LOAD(*bucket_of(handle));
    while (queue && queue->handle != handle) queue = queue->next;
    return queue;
}

static struct queue *add(const struct gpu_core *core, cl_command_queue handle) {
    cl_device_id device_handle = ASK(cl_device_id, clGetCommandQueueInfo, handle, CL_QUEUE_DEVICE);
    struct device *device = device_of(core, device_handle);
    struct queue *known = find(handle), *queue = known || !device ? known : calloc(1, sizeof *queue);
    if (!queue) return NULL;
    queue->handle = handle;
    queue->device_handle = device_handle;
    if (device) queue->device = device;
    queue->references = 1;
    if (known) return queue;
    struct queue **bucket = bucket_of(handle);
    queue->next = LOAD(*bucket);
    while (!__atomic_compare_exchange_n(bucket, &queue->next, queue, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE)) {
    }
    return queue;
}

struct queue *queue_of(const struct gpu_core *core, cl_command_queue handle) {
    struct queue *queue = find(handle);
    if (queue) return queue;
    if (!(ASK(cl_bitfield, clGetCommandQueueInfo, handle, CL_QUEUE_PROPERTIES) & CL_QUEUE_PROFILING_ENABLE))
        core->complain("the commands of an OpenCL queue have no times, since gpu=opencl did not see it being made");
    return add(core, handle);
}

bool queue_hides_profiling(cl_command_queue handle) {
    const struct queue *queue = find(handle);
    return queue && queue->hides_profiling;
}

static bool lacks_profiling(cl_bitfield flags) { return !(flags & (CL_QUEUE_PROFILING_ENABLE | CL_QUEUE_ON_DEVICE)); }

/* Returns the list's length with its closing zero; or 0 if it needs no change, or is too long for one. */
static size_t copy_with_profiling(const cl_ulong *asked, cl_ulong copy[MOST_PROPERTIES + 2]) {
    size_t count = 0;
    cl_ulong *flags = NULL;
    for (; asked && asked[count]; count += 2) {
        if (count + 3 > MOST_PROPERTIES) return 0;
        memcpy(&copy[count], &asked[count], 2 * sizeof *copy);
        if (asked[count] == CL_QUEUE_PROPERTIES) flags = &copy[count + 1];
    }
    memset(&copy[count], 0, 3 * sizeof *copy);
    if (!flags) copy[count] = CL_QUEUE_PROPERTIES, flags = &copy[count + 1];
    if (!lacks_profiling(*flags)) return 0;
    *flags |= CL_QUEUE_PROFILING_ENABLE;
    return count + 1;
}

static cl_command_queue created(struct api_call *call, cl_command_queue handle, bool hides_profiling,
                                const cl_ulong *asked, size_t count) {
    struct queue *queue = call_returned(call, handle) ? add(call->core, handle) : NULL;
    if (!queue) return handle;
    queue->hides_profiling = hides_profiling;
    queue->asked_bytes = asked ? count * sizeof *asked : 0;
    if (asked) memcpy(queue->asked, asked, queue->asked_bytes);
    return handle;
}

/* If either creation fails with the flag, the program gets whatever comes of its own request. */
WRAPPER(cl_command_queue, clCreateCommandQueue, cl_context context, cl_device_id device, cl_bitfield flags,
        cl_int *error) {
    TIME_CALL(HS_TALLY_CALL);
    cl_command_queue ours = NULL;
    if (call.core && lacks_profiling(flags))
        ours = CREATE(clCreateCommandQueue, error, context, device, flags | CL_QUEUE_PROFILING_ENABLE);
    return created(&call, ours ? ours : CREATE(clCreateCommandQueue, error, context, device, flags), ours, NULL, 0);
}

WRAPPER(cl_command_queue, clCreateCommandQueueWithProperties, cl_context context, cl_device_id device,
        const cl_ulong *asked, cl_int *error) {
    TIME_CALL(HS_TALLY_CALL);
    cl_ulong changed[MOST_PROPERTIES + 2];
    size_t count = call.core ? copy_with_profiling(asked, changed) : 0;
    cl_command_queue ours = count ? CREATE(clCreateCommandQueueWithProperties, error, context, device, changed) : NULL;
    return created(&call, ours ? ours : CREATE(clCreateCommandQueueWithProperties, error, context, device, asked), ours,
                   asked, count);
}

WRAPPER(cl_int, clSetCommandQueueProperty, cl_command_queue handle, cl_bitfield flags, cl_bool enable,
        cl_bitfield *before) {
    struct queue *queue = find(handle);
    cl_bitfield kept = queue && !enable ? CL_QUEUE_PROFILING_ENABLE : 0;
    cl_int status = FORWARD(clSetCommandQueueProperty, handle, flags & ~kept, enable, before);
    if (status != CL_SUCCESS || !queue) return status;
    if (before && queue->hides_profiling) *before &= ~(cl_bitfield)CL_QUEUE_PROFILING_ENABLE;
    if (flags & CL_QUEUE_PROFILING_ENABLE) queue->hides_profiling = !enable;
    return status;
}

static void drop_finished_events(void) {
    const struct gpu_core *core = measuring_core();
    if (core) core->flush(true);
}

cl_int clGetCommandQueueInfo(cl_command_queue handle, QUERY) {
    const struct queue *queue = find(handle);
    if (what == CL_QUEUE_REFERENCE_COUNT && queue && LOAD(queue->held_events)) drop_finished_events();
    bool hides = queue && queue->hides_profiling;
    size_t vendors_bytes = 0;
    if (hides && what == CL_QUEUE_PROPERTIES_ARRAY)
        FORWARD(clGetCommandQueueInfo, handle, what, 0, NULL, &vendors_bytes);
    if (vendors_bytes) {
        if (value && capacity < queue->asked_bytes) return CL_INVALID_VALUE;
        if (value) memcpy(value, queue->asked, queue->asked_bytes);
        if (size) *size = queue->asked_bytes;
        return CL_SUCCESS;
    }
    cl_int status = FORWARD(clGetCommandQueueInfo, handle, what, capacity, value, size);
    if (hides && what == CL_QUEUE_PROPERTIES && status == CL_SUCCESS && value)
        *(cl_bitfield *)value &= ~(cl_bitfield)CL_QUEUE_PROFILING_ENABLE;
    return status;
}

WRAPPER(cl_int, clGetContextInfo, cl_context context, QUERY) {
    if (what == CL_CONTEXT_REFERENCE_COUNT) drop_finished_events();
    return FORWARD(clGetContextInfo, context, what, capacity, value, size);
}

WRAPPER(cl_int, clRetainCommandQueue, cl_command_queue handle) {
    cl_int status = FORWARD(clRetainCommandQueue, handle);
    struct queue *queue = find(handle);
    if (queue && status == CL_SUCCESS) FETCH_ADD(queue->references, 1);
    return status;
}

/* C++'s bindings retain and release at every copy, so only the last release is worth a wait. */
WRAPPER(cl_int, clReleaseCommandQueue, cl_command_queue handle) {
    struct queue *queue = find(handle);
    if (queue && FETCH_ADD(queue->references, -1) == 1 && LOAD(queue->held_events)) {
        /* A vendor may leave this call's implicit flush until the queue is destroyed. */
        FORWARD(clFlush, handle);
        drop_finished_events();
        if (LOAD(queue->held_events)) STORE(has_orphans, true);
    }
    return FORWARD(clReleaseCommandQueue, handle);
}

static bool are_orphans_left(void) {
    for (size_t i = 0; i < BUCKETS; i++)
        for (const struct queue *queue = LOAD(buckets[i]); queue; queue = queue->next)
            if (!LOAD(queue->references) && LOAD(queue->held_events)) return true;
    return false;
}

WRAPPER(cl_int, clReleaseContext, cl_context context) {
    if (__atomic_exchange_n(&has_orphans, false, __ATOMIC_ACQ_REL)) {
        drop_finished_events();
        if (are_orphans_left()) STORE(has_orphans, true);
    }
    return FORWARD(clReleaseContext, context);
}
