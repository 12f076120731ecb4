/* Work of known amounts, for gpu=opencl to measure. */
#include <hpcscope.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "opencl_setup.h"

static const size_t origin[3];

FRAME void use_buffers(cl_command_queue queue) {
    cl_mem a = new_buffer(), b = MAKE(clCreateBufferWithProperties, context, NULL, 0, 2 * BYTES, NULL);
    CHECK(clEnqueueWriteBuffer(queue, a, CL_FALSE, 8, 101, host, NO_EVENTS));
    CHECK(clEnqueueReadBuffer(queue, a, CL_TRUE, 8, 102, host, NO_EVENTS));
    CHECK(clEnqueueCopyBuffer(queue, a, b, 8, 16, 103, NO_EVENTS));
    CHECK(clEnqueueFillBuffer(queue, a, "x", 1, 8, 104, NO_EVENTS));
    CHECK(clEnqueueWriteBufferRect(queue, a, CL_TRUE, origin, origin, (size_t[]){5, 3, 2}, 16, 64, 8, 32, host,
                                   NO_EVENTS));
    CHECK(clEnqueueReadBufferRect(queue, a, CL_TRUE, origin, origin, (size_t[]){6, 3, 2}, 16, 64, 8, 32, host,
                                  NO_EVENTS));
    CHECK(clEnqueueCopyBufferRect(queue, a, b, origin, origin, (size_t[]){7, 3, 2}, 16, 64, 8, 32, NO_EVENTS));
    void *read = MAKE(clEnqueueMapBuffer, queue, a, CL_TRUE, CL_MAP_READ, 0, 200, NO_EVENTS);
    void *again = MAKE(clEnqueueMapBuffer, queue, a, CL_TRUE, CL_MAP_READ, 0, 100, NO_EVENTS);
    void *written = MAKE(clEnqueueMapBuffer, queue, b, CL_TRUE, CL_MAP_WRITE_INVALIDATE_REGION, 0, 500, NO_EVENTS);
    CHECK(clEnqueueUnmapMemObject(queue, a, read, NO_EVENTS));
    CHECK(clEnqueueUnmapMemObject(queue, b, written, NO_EVENTS));
    CHECK(clEnqueueUnmapMemObject(queue, a, again, NO_EVENTS));
    CHECK(clEnqueueMigrateMemObjects(queue, 2, (cl_mem[]){a, b}, 0, NO_EVENTS));
    CHECK(clFinish(queue));
    CHECK(clReleaseMemObject(a));
    CHECK(clReleaseMemObject(b));
}

FRAME void use_images(cl_command_queue queue) {
    cl_image_format format = {CL_RGBA, CL_UNSIGNED_INT8};
    cl_image_desc shape = {.image_type = CL_MEM_OBJECT_IMAGE2D, .image_width = 16, .image_height = 16};
    cl_mem a = MAKE(clCreateImage, context, 0, &format, &shape, NULL), buffer = new_buffer();
    cl_mem b = MAKE(clCreateImage2D, context, 0, &format, 16, 16, 0, NULL);
    CHECK(clEnqueueWriteImage(queue, a, CL_TRUE, origin, (size_t[]){1, 10, 1}, 0, 0, host, NO_EVENTS));
    CHECK(clEnqueueReadImage(queue, a, CL_TRUE, origin, (size_t[]){2, 10, 1}, 0, 0, host, NO_EVENTS));
    CHECK(clEnqueueCopyImage(queue, a, b, origin, origin, (size_t[]){3, 10, 1}, NO_EVENTS));
    CHECK(clEnqueueCopyImageToBuffer(queue, a, buffer, origin, (size_t[]){4, 10, 1}, 0, NO_EVENTS));
    CHECK(clEnqueueCopyBufferToImage(queue, buffer, a, 0, origin, (size_t[]){5, 10, 1}, NO_EVENTS));
    CHECK(clEnqueueFillImage(queue, a, (cl_uint[4]){0}, origin, (size_t[]){6, 10, 1}, NO_EVENTS));
    size_t row, region[] = {7, 10, 1};
    void *start = MAKE(clEnqueueMapImage, queue, a, CL_TRUE, CL_MAP_WRITE, origin, region, &row, NULL, NO_EVENTS);
    CHECK(clEnqueueUnmapMemObject(queue, a, start, NO_EVENTS));
}

FRAME void use_svm(cl_command_queue queue) {
    char *a = clSVMAlloc(context, CL_MEM_READ_WRITE, 1024, 0), *b = clSVMAlloc(context, CL_MEM_READ_WRITE, 2048, 0);
    CHECK(clEnqueueSVMMemFill(queue, a, "x", 1, 1024, NO_EVENTS));
    CHECK(clEnqueueSVMMemcpy(queue, CL_TRUE, a + 512, host, 11, NO_EVENTS));
    CHECK(clEnqueueSVMMemcpy(queue, CL_TRUE, host, a + 512, 12, NO_EVENTS));
    CHECK(clEnqueueSVMMemcpy(queue, CL_FALSE, b, a, 13, NO_EVENTS));
    CHECK(clEnqueueSVMMemcpy(queue, CL_TRUE, host, host + 100, 14, NO_EVENTS));
    CHECK(clEnqueueSVMMap(queue, CL_TRUE, CL_MAP_WRITE, a, 15, NO_EVENTS));
    CHECK(clEnqueueSVMUnmap(queue, a, NO_EVENTS));
    CHECK(clEnqueueSVMMigrateMem(queue, 2, (const void *[]){a, b}, (size_t[]){16, 0}, CL_MIGRATE_MEM_OBJECT_HOST,
                                 NO_EVENTS));
    CHECK(clEnqueueSVMFree(queue, 1, (void *[]){b}, NULL, NULL, NO_EVENTS));
    CHECK(clFinish(queue));
    clSVMFree(context, a);
}

static void do_nothing(void *unused) { (void)unused; }

FRAME void use_kernels(cl_command_queue queue) {
    cl_mem buffer = new_buffer();
    cl_kernel tile = new_kernel("tile", buffer, 1);
    CHECK(clSetKernelArg(tile, 2, 640, NULL));
    CHECK(clEnqueueNDRangeKernel(queue, tile, 2, NULL, (size_t[]){24, 10}, (size_t[]){8, 2}, NO_EVENTS));
    CHECK(clEnqueueNDRangeKernel(queue, new_kernel("tick", buffer, 1), 1, NULL, (size_t[]){1}, NULL, NO_EVENTS));
    CHECK(clEnqueueTask(queue, new_kernel(LONG_NAME, buffer, 1), NO_EVENTS));
    CHECK(clEnqueueNativeKernel(queue, do_nothing, host, 8, 0, NULL, NULL, NO_EVENTS));
    CHECK(clFlush(queue));
}

static void forms(void) {
    cl_command_queue queue = MAKE(clCreateCommandQueueWithProperties, context, devices[0], NULL);
    use_buffers(queue);
    use_images(queue);
    use_svm(queue);
    use_kernels(queue);
    cl_program part = new_program();
    CHECK(clCompileProgram(part, 0, NULL, "", 0, NULL, NULL, NULL, NULL));
    MAKE(clLinkProgram, context, 0, NULL, "", 1, &part, NULL, NULL);
    CHECK(clFinish(queue));
}

/* Prints each kernel's start and end on the device's clock. */
static void timed(void) {
    cl_command_queue queue = new_queue(CL_QUEUE_PROFILING_ENABLE);
    for (int i = 0; i < 20; i++) {
        cl_event event;
        launch(queue, new_kernel("spin", new_buffer(), 50000 * i), 0, NULL, &event);
        CHECK(clFinish(queue));
        cl_ulong start, end;
        CHECK(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, sizeof start, &start, NULL));
        CHECK(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL));
        CHECK(clReleaseEvent(event));
        printf("%lu %lu\n", start, end);
    }
}

/* Thread n launches 1000 n kernels into a queue of its own, and as many copies into one that all share. */
static cl_command_queue shared_queue;

FRAME void *launch_from_thread(void *number) {
    long n = (long)number;
    cl_command_queue_properties flags = n > 2 ? CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE : 0;
    cl_command_queue queue = MAKE(clCreateCommandQueue, context, devices[n % device_count], flags);
    cl_kernel tick = new_kernel("tick", new_buffer(), 1);
    cl_mem buffer = new_buffer();
    for (long i = 1; i <= 1000 * n; i++) {
        launch(queue, tick, NO_EVENTS);
        CHECK(clEnqueueWriteBuffer(shared_queue, buffer, CL_FALSE, 0, 10, host, NO_EVENTS));
        if (i % 100 == 0) CHECK(clFinish(queue));
    }
    CHECK(clReleaseCommandQueue(queue));
    return NULL;
}

static void crowd(void) {
    shared_queue = new_queue(0);
    new_kernel("tick", new_buffer(), 1);
    pthread_t threads[4];
    for (long i = 0; i < 4; i++) pthread_create(&threads[i], NULL, launch_from_thread, (void *)(i + 1));
    for (long i = 0; i < 4; i++) pthread_join(threads[i], NULL);
    CHECK(clFinish(shared_queue));
}

static void sub_device(void) {
    cl_device_id parts[1];
    cl_device_partition_property counts[] = {CL_DEVICE_PARTITION_BY_COUNTS, 1, 0, 0};
    CHECK(clCreateSubDevices(devices[0], counts, 1, parts, NULL));
    CHECK(clEnqueueReadBuffer(new_queue(0), new_buffer(), CL_TRUE, 0, 1, host, NO_EVENTS));
    context = MAKE(clCreateContext, NULL, 1, parts, NULL, NULL);
    cl_command_queue queue = MAKE(clCreateCommandQueue, context, parts[0], 0);
    CHECK(clEnqueueReadBuffer(queue, new_buffer(), CL_TRUE, 0, 2, host, NO_EVENTS));
}

/* Each copy is known by its size. */
static void ordered(void) {
    cl_command_queue first = new_queue(0), second = new_queue(0);
    cl_mem a = new_buffer(), b = new_buffer();
    cl_event gate = MAKE(clCreateUserEvent, context), event, follower, marker;
    CHECK(clEnqueueWriteBuffer(first, a, CL_FALSE, 0, 1, host, 1, &gate, &event));
    state_of(event);
    CHECK(clEnqueueWriteBuffer(second, b, CL_FALSE, 0, 2, host, 1, &event, &follower));
    CHECK(clEnqueueFillBuffer(first, a, "x", 1, 0, 3, NO_EVENTS));
    CHECK(clEnqueueBarrier(first));
    CHECK(clEnqueueMarker(first, &marker));
    CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
    CHECK(clWaitForEvents(1, &follower));
    state_of(event);
    CHECK(clEnqueueBarrierWithWaitList(second, 1, &marker, NULL));
    CHECK(clEnqueueReadBuffer(second, a, CL_TRUE, 0, 4, host, NO_EVENTS));
    CHECK(clFinish(first));
}

FRAME void prepare_on_cpu(void) {
    for (double end = seconds_on(CLOCK_THREAD_CPUTIME_ID) + 0.1; seconds_on(CLOCK_THREAD_CPUTIME_ID) < end;)
        for (volatile int i = 0; i < 100000; i++) {
        }
}

static void doze(void *unused) { (void)unused, usleep(100000); }

FRAME void work_on_device(cl_command_queue queue) {
    CHECK(clEnqueueNativeKernel(queue, doze, host, 8, 0, NULL, NULL, NO_EVENTS));
    CHECK(clFinish(queue));
}

static void idle(void) {
    cl_command_queue queue = new_queue(0);
    work_on_device(queue);
    for (int i = 0; i < 4; i++) prepare_on_cpu(), work_on_device(queue);
}

static void work_and_doze(void *unused) { prepare_on_cpu(), doze(unused); }

/* With sibling calls, it has no frame any more while clFinish runs. */
FRAME void end_with_finish(cl_command_queue queue) {
    prepare_on_cpu();
    CHECK(clEnqueueNativeKernel(queue, doze, host, 8, 0, NULL, NULL, NO_EVENTS));
    clFinish(queue);
}

/* On PoCL's basic device, a command runs on the thread that lets it start. */
static void finishes(void) {
    cl_command_queue queue = new_queue(0);
    end_with_finish(queue);
    CHECK(clEnqueueNativeKernel(queue, work_and_doze, host, 8, 0, NULL, NULL, NO_EVENTS));
    CHECK(clFinish(queue));
}

static sem_t called_back;

FRAME void launch_from_callback(cl_event event, cl_int state, void *kernel) {
    (void)event, (void)state;
    launch(shared_queue, kernel, NO_EVENTS);
    sem_post(&called_back);
}

static void callbacks(void) {
    cl_command_queue queue = new_queue(0);
    shared_queue = new_queue(0);
    sem_init(&called_back, 0, 0);
    cl_kernel tick = new_kernel("tick", new_buffer(), 1), spin = new_kernel("spin", new_buffer(), 1);
    for (int i = 0; i < 50; i++) {
        cl_event gate = MAKE(clCreateUserEvent, context), event;
        launch(queue, tick, 1, &gate, &event);
        CHECK(clSetEventCallback(event, CL_COMPLETE, launch_from_callback, spin));
        CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
        while (sem_wait(&called_back)) {
        }
    }
    CHECK(clFinish(shared_queue));
}

static void read_bytes(cl_command_queue queue, size_t bytes) {
    CHECK(clEnqueueReadBuffer(queue, new_buffer(), CL_TRUE, 0, bytes, host, NO_EVENTS));
}

static void paused(void) {
    cl_command_queue queue = new_queue(0);
    read_bytes(queue, 1);
    hpcscope_start();
    read_bytes(queue, 20);
    hpcscope_stop();
    read_bytes(queue, 300);
}

/* Three copies that are over, and a fill that never starts. */
static void unfinished(void) {
    cl_command_queue queue = new_queue(0);
    for (int i = 0; i < 3; i++) read_bytes(queue, 10);
    cl_event gate = MAKE(clCreateUserEvent, context);
    CHECK(clEnqueueFillBuffer(queue, new_buffer(), "x", 1, 0, 7, 1, &gate, NULL));
}

static void quits(void) { unfinished(), _exit(0); }
static void killed(void) { unfinished(), sleep(3), raise(SIGKILL); }

static void forks(void) {
    unfinished();
    if (fork() == 0) _exit(0);
    wait(NULL);
}

PLAY_ONE_OF(SCENE(forms), SCENE(timed), SCENE(crowd), SCENE(sub_device), SCENE(ordered), SCENE(idle), SCENE(callbacks),
            SCENE(paused), SCENE(unfinished), SCENE(quits), SCENE(killed), SCENE(forks), SCENE(finishes))
