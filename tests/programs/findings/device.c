/* Flaws in the use of a GPU, for PoCL. Scenes repeat for a time, so that they outweigh its start on any machine. */
#include "../gpu/opencl_setup.h"

#include <unistd.h>

enum { LONG = 20000000, LARGE = 16 << 20, PIECE = 64 };

static cl_command_queue queue;
static cl_mem buffer;
static char large[LARGE];
static int is_fixed;
static double end;

static double now(void) { return seconds_on(CLOCK_MONOTONIC); }
static int goes_on(int round, int least) { return round < least || now() < end; }

static void start(void) {
    is_fixed = getenv("FIXED") != NULL;
    queue = new_queue(0);
    buffer = new_buffer();
    launch(queue, new_kernel("spin", buffer, 1), NO_EVENTS);
    CHECK(clFinish(queue));
    end = now() + 0.25;
}

FRAME void prepare(cl_event meanwhile) {
    double until = seconds_on(CLOCK_THREAD_CPUTIME_ID) + 0.1;
    while (meanwhile ? state_of(meanwhile) != CL_COMPLETE : seconds_on(CLOCK_THREAD_CPUTIME_ID) < until)
        for (volatile int i = 0; i < 1000000; i++) continue;
}

/* The twin prepares while its kernel runs. */
FRAME void idle(void) {
    start();
    cl_kernel kernel = new_kernel("spin", buffer, is_fixed ? 10 * LONG : 1000);
    for (int round = 0; goes_on(round, is_fixed ? 1 : 4); round++) {
        cl_event event;
        launch(queue, kernel, 0, NULL, &event);
        while (state_of(event) > (is_fixed ? CL_RUNNING : CL_COMPLETE)) usleep(1000);
        prepare(is_fixed ? event : NULL);
    }
    CHECK(clFinish(queue));
}

FRAME void make_sure(int times) {
    while (times--) CHECK(clFinish(queue));
}

FRAME void synchronise(void) {
    start();
    cl_kernel kernel = new_kernel("spin", buffer, is_fixed ? LONG / 20 : 1);
    for (int round = 0; goes_on(round, is_fixed ? 100 : 4); round++) {
        launch(queue, kernel, NO_EVENTS);
        make_sure(is_fixed ? 1 : 10000);
    }
}

FRAME cl_mem scratch(void) { return MAKE(clCreateBuffer, context, CL_MEM_COPY_HOST_PTR, LARGE, large); }

/* The twin allocates in a loop too, but only to set up. */
FRAME void allocate(void) {
    start();
    cl_mem kept[12];
    for (int i = 0; is_fixed && i < 12; i++) kept[i] = scratch();
    for (int round = 0; goes_on(round, 12); round++) {
        cl_mem memory = is_fixed ? kept[round % 12] : scratch();
        cl_kernel kernel = new_kernel("spin", memory, is_fixed ? LONG / 20 : 1);
        launch(queue, kernel, NO_EVENTS);
        CHECK(clFinish(queue));
        CHECK(clReleaseKernel(kernel));
        if (!is_fixed) CHECK(clReleaseMemObject(memory));
    }
    for (int i = 0; is_fixed && i < 12; i++) CHECK(clReleaseMemObject(kept[i]));
}

FRAME void upload(cl_command_queue through, cl_mem memory, size_t offset, size_t bytes) {
    CHECK(clEnqueueWriteBuffer(through, memory, CL_TRUE, offset, bytes, large + offset, NO_EVENTS));
}

FRAME void small_copies(void) {
    start();
    cl_mem memory = scratch();
    size_t whole = 2048 * (size_t)PIECE, piece = is_fixed ? whole : PIECE;
    cl_kernel kernel = new_kernel("spin", memory, LONG / 20);
    for (int round = 0; goes_on(round, 1); round++) {
        for (size_t offset = 0; offset < whole; offset += piece) upload(queue, memory, offset, piece);
        launch(queue, kernel, NO_EVENTS);
    }
    CHECK(clFinish(queue));
}

/* The twin copies through a second queue, while a kernel runs. */
FRAME void large_copies(void) {
    start();
    cl_mem memory = scratch();
    cl_command_queue through = is_fixed ? new_queue(0) : queue;
    cl_kernel kernel = new_kernel("spin", buffer, is_fixed ? LONG : 1);
    for (int round = 0; goes_on(round, 12); round++) {
        launch(queue, kernel, NO_EVENTS);
        upload(through, memory, 0, is_fixed ? LARGE / 16 : LARGE);
        if (!is_fixed || round % 2) CHECK(clFinish(queue));
    }
    CHECK(clFinish(queue));
}

FRAME void step(cl_kernel kernel) {
    size_t one = 1;
    CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &one, &one, NO_EVENTS));
}

FRAME void launches(void) {
    start();
    cl_kernel kernel = new_kernel("spin", buffer, is_fixed ? LONG / 20 : 1);
    for (int round = 0; goes_on(round, is_fixed ? 100 : 2000); round++) {
        step(kernel);
        if (round % 20 == 0) CHECK(clFinish(queue));
    }
    CHECK(clFinish(queue));
}

PLAY_ONE_OF(SCENE(start), SCENE(idle), SCENE(synchronise), SCENE(allocate), SCENE(small_copies), SCENE(large_copies),
            SCENE(launches))
