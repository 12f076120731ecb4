/* What the files of the OpenCL back end share. Nothing here may run in a signal handler. */
#pragma once

#include "gpu/interpose/vendor.h"
#include "gpu/opencl/api.h"

/* NULL if the process is not measured. */
static inline const struct gpu_core *measuring_core(void) {
    return hpcscope_gpu_core ? hpcscope_gpu_core(HS_GPU_OPENCL) : NULL;
}

#define UNPACK(...) __VA_ARGS__

/* Begins the definition of a wrapper. */
#define WRAPPER(type, name, ...)                                                                                       \
    EXPORT type name(__VA_ARGS__);                                                                                     \
    type name(__VA_ARGS__)

/* These call the vendor's function. A program that looks functions up by name may find a wrapper that has none. */
#define FORWARD_OR(otherwise, name, ...)                                                                               \
    ({                                                                                                                 \
        __auto_type vendors_ = VENDOR(name);                                                                           \
        vendors_ ? vendors_(__VA_ARGS__) : (otherwise);                                                                \
    })
#define FORWARD(name, ...) FORWARD_OR(CL_INVALID_OPERATION, name, __VA_ARGS__)
#define CREATE(name, error, ...) FORWARD_OR(no_object(error), name, __VA_ARGS__, error)

static inline void *no_object(cl_int *error) {
    if (error) *error = CL_INVALID_OPERATION;
    return NULL;
}

/* The answer to a query, or zero. */
#define ASK(type, name, ...)                                                                                           \
    ({                                                                                                                 \
        type answer_ = 0;                                                                                              \
        FORWARD(name, __VA_ARGS__, sizeof(type), &answer_, NULL) == CL_SUCCESS ? answer_ : (type)0;                    \
    })

/* calls.c */
struct api_call {
    const struct gpu_core *core; /* if NULL, there is nothing to do but forward the call */
    bool is_entered, is_linked;
    int program_errno;
    uint64_t returned_ns; /* 0 until `call_returned` */
    uint64_t allocated_bytes;
    struct gpu_call gpu;
};

/* Times the rest of the wrapper, as `call`. */
#define TIME_CALL(kind)                                                                                                \
    static struct gpu_function function = GPU_FUNCTION(__func__, kind);                                                \
    struct api_call call __attribute__((cleanup(call_end)));                                                           \
    call_begin(&call, &function, __builtin_return_address(0))

void call_begin(struct api_call *call, struct gpu_function *function, const void *call_site);
void call_end(struct api_call *call);
/* Whether there is something to record. From here on the time is our own, and errno is kept for the program. */
bool call_returned(struct api_call *call, bool has_succeeded);
void call_link(const struct api_call *call, enum hs_gpu_link_kind kind, struct gpu_stream stream, cl_event event);

/* devices.c: these live for ever. A sub-device counts as the device that it is part of. */
struct device {
    struct device *next;
    cl_device_id handle;
    uint32_t id;
    struct gpu_clock clock; /* the flush thread's own */
};

struct device *device_of(const struct gpu_core *core, cl_device_id handle); /* or NULL */

/* queues.c: a record outlives its queue, since events do, and serves the next queue that has the same handle. */
enum { MOST_PROPERTIES = 32 };

struct queue {
    struct queue *next;
    cl_command_queue handle;
    cl_device_id device_handle;
    struct device *device;
    uint32_t references; /* the program's own */
    uint32_t held_events;
    bool hides_profiling;
    size_t asked_bytes;
    cl_ulong asked[MOST_PROPERTIES];
};

/* For a queue that the vendor has just accepted. NULL only for want of memory. */
struct queue *queue_of(const struct gpu_core *core, cl_command_queue handle);
bool queue_hides_profiling(cl_command_queue handle);

static inline struct gpu_stream stream_of(const struct queue *queue) {
    return (struct gpu_stream){queue->device->id, (uintptr_t)queue->handle};
}

/* events.c: takes over one reference to the event. */
void event_watch(const struct api_call *call, struct queue *queue, cl_event event,
                 const struct gpu_operation *operation);

/* commands.c */
struct command {
    cl_command_queue queue;
    cl_uint wait_count;
    const cl_event *waits;
    cl_event *event;
    /* The rest starts zeroed. */
    cl_event own_event; /* for when the program wants none */
    struct queue *record;
};

/* Where the vendor is to put an operation's event. */
cl_event *command_event_place(const struct api_call *call, struct command *command);
/* Whether the command is to be recorded, by one of the next two. */
bool command_returned(struct api_call *call, struct command *command, bool has_succeeded);
void command_record(const struct api_call *call, struct command *command, bool is_blocking,
                    struct gpu_operation operation);
void command_record_marker(const struct api_call *call, const struct command *command);

/* kernels.c */
struct gpu_operation kernel_operation(const struct gpu_core *core, cl_device_id device, cl_kernel kernel,
                                      cl_uint dimensions, const size_t *global, const size_t *local);

/* regions.c */
void svm_add(const void *start, size_t bytes);
void svm_remove(const void *start);
/* How far the shared virtual memory reaches from here; 0 if this is not in any. */
size_t svm_bytes_from(const void *pointer);
void mapping_add(const void *start, size_t written_bytes);
size_t mapping_remove(const void *start); /* returns `written_bytes` */
