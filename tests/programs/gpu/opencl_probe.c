/* Prints what a program can see of the things that gpu=opencl changes. It must be the same with and without it. */
#include <errno.h>
#include <semaphore.h>
#include <unistd.h>

#include "opencl_setup.h"

#define SHOW(value) printf("%s = %ld\n", #value, (long)(value))
#define UNTOUCHED ((cl_event)42)

static void show_queue(const char *title, cl_command_queue queue, cl_int error) {
    printf("%s: %d\n", title, error);
    if (!queue) return;
    cl_ulong flags = 99, list[8] = {9, 9, 9, 9, 9, 9, 9, 9}, time = 0;
    size_t size = 99;
    SHOW(clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES, 1, &flags, NULL));
    SHOW(flags);
    SHOW(clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES, 0, NULL, &size));
    SHOW(size);
    SHOW(clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES, sizeof flags, &flags, NULL));
    SHOW(flags);
    SHOW(clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES_ARRAY, 0, NULL, &size));
    SHOW(size);
    SHOW(clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES_ARRAY, 1, list, NULL));
    SHOW(clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES_ARRAY, sizeof list, list, NULL));
    for (int i = 0; i < 8; i++) SHOW(list[i]);
    cl_event event;
    CHECK(clEnqueueReadBuffer(queue, new_buffer(), CL_TRUE, 0, 8, host, 0, NULL, &event));
    SHOW(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof time, &time, NULL));
    CHECK(clReleaseCommandQueue(queue));
    SHOW(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, sizeof time, &time, NULL));
    SHOW(clGetEventProfilingInfo(event, 1, sizeof time, &time, NULL));
    SHOW(time != 0);
    CHECK(clReleaseEvent(event));
}

/* The second round makes it likely that handles are used again, by queues of another sort. */
static void queues(void) {
    static const cl_queue_properties lists[][5] = {
        {0},
        {CL_QUEUE_PROPERTIES, 0, 0},
        {CL_QUEUE_PROPERTIES, CL_QUEUE_PROFILING_ENABLE, 0},
        {CL_QUEUE_PROPERTIES, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, 0},
        {CL_QUEUE_PROPERTIES, 1 << 20, 0},
        {CL_QUEUE_PROPERTIES, 0, CL_QUEUE_PROPERTIES, 0, 0},
        {12345, 1, 0},
    };
    cl_int error;
    for (int round = 0; round < 2; round++) {
        cl_command_queue queue = clCreateCommandQueueWithProperties(context, devices[0], NULL, &error);
        show_queue("no list", queue, error);
        for (size_t i = 0; i < sizeof lists / sizeof *lists; i++) {
            queue = clCreateCommandQueueWithProperties(context, devices[0], lists[i], &error);
            show_queue("list", queue, error);
            queue = clCreateCommandQueue(context, devices[0], lists[i][1], &error);
            show_queue("flags", queue, error);
        }
    }
}

static void errors(void) {
    cl_command_queue queue = new_queue(0);
    cl_mem buffer = new_buffer();
    cl_kernel tick = new_kernel("tick", buffer, 1);
    cl_event event = UNTOUCHED, none = NULL;
    cl_int error = 0;
    size_t one = 1;
    cl_ulong value;
    SHOW(clEnqueueNDRangeKernel(NULL, tick, 1, NULL, &one, &one, 0, NULL, &event));
    SHOW(clEnqueueNDRangeKernel(queue, tick, 1000, NULL, &one, &one, 0, NULL, &event));
    SHOW(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, 8, host, 3, NULL, &event));
    SHOW(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, 8, host, 1, &none, NULL));
    SHOW(clEnqueueReadBuffer(queue, buffer, CL_TRUE, BYTES, 8, host, 0, NULL, &event));
    SHOW(clEnqueueReadBufferRect(queue, buffer, CL_TRUE, NULL, NULL, NULL, 0, 0, 0, 0, host, 0, NULL, &event));
    SHOW(clEnqueueMigrateMemObjects(queue, 2, NULL, 0, 0, NULL, &event));
    SHOW(clEnqueueUnmapMemObject(queue, buffer, host, 0, NULL, &event));
    SHOW(clEnqueueMapBuffer(queue, buffer, CL_TRUE, CL_MAP_READ, BYTES, 8, 0, NULL, &event, &error));
    SHOW(error);
    SHOW(clEnqueueMapBuffer(queue, NULL, CL_TRUE, CL_MAP_READ, 0, 8, NO_EVENTS, NULL));
    SHOW(clEnqueueMarker(NULL, &event));
    SHOW(clEnqueueMarker(queue, NULL));
    SHOW(event == UNTOUCHED);
    SHOW(clCreateBuffer(context, 0, 0, NULL, &error));
    SHOW(error);
    SHOW(clCreateCommandQueue(NULL, devices[0], 0, &error));
    SHOW(error);
    SHOW(clSVMAlloc(context, CL_MEM_READ_WRITE, 0, 0));
    clSVMFree(context, NULL);
    SHOW(clFinish(NULL));
    SHOW(clWaitForEvents(1, NULL));
    SHOW(clRetainCommandQueue(NULL));
    SHOW(clReleaseCommandQueue(NULL));
    SHOW(clGetEventInfo(NULL, CL_EVENT_REFERENCE_COUNT, sizeof value, &value, NULL));
    SHOW(clGetEventInfo(NULL, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof value, &value, NULL));
    SHOW(clGetEventProfilingInfo(NULL, CL_PROFILING_COMMAND_END, sizeof value, &value, NULL));
    SHOW(clGetEventProfilingInfo(MAKE(clCreateUserEvent, context), CL_PROFILING_COMMAND_END, 8, &value, NULL));
    errno = EDOM;
    CHECK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, 8, host, NO_EVENTS));
    SHOW(errno);
}

static void failure(void) {
    cl_command_queue queue = new_queue(0);
    cl_event gate = MAKE(clCreateUserEvent, context), event;
    CHECK(clEnqueueFillBuffer(queue, new_buffer(), "x", 1, 0, 8, 1, &gate, &event));
    SHOW(clSetUserEventStatus(gate, -5));
    SHOW(clWaitForEvents(1, &event));
    SHOW(state_of(event));
    SHOW(clEnqueueReadBuffer(new_queue(0), new_buffer(), CL_TRUE, 0, 8, host, NO_EVENTS));
}

#define REFERENCES(function, object, what)                                                                             \
    ({                                                                                                                 \
        cl_uint count_;                                                                                                \
        CHECK(function(object, what, sizeof count_, &count_, NULL));                                                   \
        count_;                                                                                                        \
    })

/* For a device without threads, whose counts settle before a call returns. */
static void references(void) {
    cl_command_queue queue = new_queue(0);
    cl_mem buffer = new_buffer();
    cl_event event;
    CHECK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, 8, host, NO_EVENTS));
    SHOW(REFERENCES(clGetMemObjectInfo, buffer, CL_MEM_REFERENCE_COUNT));
    SHOW(REFERENCES(clGetCommandQueueInfo, queue, CL_QUEUE_REFERENCE_COUNT));
    CHECK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, 8, host, NO_EVENTS));
    SHOW(REFERENCES(clGetContextInfo, context, CL_CONTEXT_REFERENCE_COUNT));
    CHECK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, 8, host, 0, NULL, &event));
    SHOW(REFERENCES(clGetEventInfo, event, CL_EVENT_REFERENCE_COUNT));
    SHOW(REFERENCES(clGetCommandQueueInfo, queue, CL_QUEUE_REFERENCE_COUNT));
    SHOW(REFERENCES(clGetEventInfo, event, CL_EVENT_REFERENCE_COUNT));
}

static void references_in_flight(void) {
    cl_command_queue queue = new_queue(0);
    cl_event gate = MAKE(clCreateUserEvent, context), event, marker;
    CHECK(clEnqueueReadBuffer(queue, new_buffer(), CL_FALSE, 0, 8, host, 1, &gate, &event));
    CHECK(clEnqueueMarker(queue, &marker));
    SHOW(REFERENCES(clGetEventInfo, event, CL_EVENT_REFERENCE_COUNT));
    SHOW(REFERENCES(clGetEventInfo, marker, CL_EVENT_REFERENCE_COUNT));
    SHOW(REFERENCES(clGetEventInfo, gate, CL_EVENT_REFERENCE_COUNT));
    SHOW(REFERENCES(clGetCommandQueueInfo, queue, CL_QUEUE_REFERENCE_COUNT));
}

static void say_buffer(cl_mem gone, void *unused) { (void)gone, (void)unused, puts("buffer destroyed"); }
static void say_context(cl_context gone, void *unused) { (void)gone, (void)unused, SHOW(gettid() == getpid()); }

/* Also for a device without threads. The queue is the last to hold the context. */
static void destructors(void) {
    cl_command_queue queue = new_queue(0);
    cl_mem buffer = new_buffer();
    CHECK(clSetMemObjectDestructorCallback(buffer, say_buffer, NULL));
    CHECK(clSetContextDestructorCallback(context, say_context, NULL));
    CHECK(clRetainCommandQueue(queue));
    CHECK(clReleaseCommandQueue(queue));
    CHECK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, 8, host, NO_EVENTS));
    SHOW(clReleaseMemObject(buffer));
    SHOW(clReleaseContext(context));
    SHOW(clReleaseCommandQueue(queue));
}

static void release_in_flight(void) {
    cl_command_queue queue = new_queue(0);
    cl_mem buffer = new_buffer();
    cl_event gate = MAKE(clCreateUserEvent, context), event;
    CHECK(clSetContextDestructorCallback(context, say_context, NULL));
    CHECK(clEnqueueReadBuffer(queue, buffer, CL_FALSE, 0, 8, host, 1, &gate, &event));
    CHECK(clReleaseMemObject(buffer));
    SHOW(clReleaseCommandQueue(queue));
    CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
    while (REFERENCES(clGetEventInfo, event, CL_EVENT_REFERENCE_COUNT) > 1) usleep(1000);
    CHECK(clReleaseEvent(event));
    CHECK(clReleaseEvent(gate));
    SHOW(clReleaseContext(context));
}

static sem_t released;

static void release_queue(cl_event event, cl_int state, void *queue) {
    (void)event, (void)state;
    SHOW(clReleaseCommandQueue(queue));
    sem_post(&released);
}

static void release_in_callback(void) {
    sem_init(&released, 0, 0);
    cl_command_queue queue = new_queue(0);
    cl_event gate = MAKE(clCreateUserEvent, context), event;
    CHECK(clEnqueueFillBuffer(queue, new_buffer(), "x", 1, 0, 8, 1, &gate, &event));
    CHECK(clSetEventCallback(event, CL_COMPLETE, release_queue, queue));
    CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
    while (sem_wait(&released)) {
    }
    CHECK(clWaitForEvents(1, &event));
}

PLAY_ONE_OF(SCENE(queues), SCENE(errors), SCENE(failure), SCENE(references), SCENE(references_in_flight),
            SCENE(destructors), SCENE(release_in_flight), SCENE(release_in_callback))
