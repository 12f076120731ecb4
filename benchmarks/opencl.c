/* Launches a tiny kernel over and over, and prints the elapsed and the CPU microseconds of each launch. With an
 * argument, it also does what timing needs at the least: it takes an event, reads its times and releases it. */
#include "../tests/programs/gpu/opencl_setup.h"

enum { BATCH = 100, LAUNCHES = 50000 };

static void launch_batch(cl_command_queue queue, cl_kernel kernel, int is_timed) {
    cl_event events[BATCH];
    for (int i = 0; i < BATCH; i++) launch(queue, kernel, 0, NULL, is_timed ? &events[i] : NULL);
    CHECK(clFinish(queue));
    for (int i = 0; is_timed && i < BATCH; i++) {
        cl_ulong time;
        CHECK(clGetEventProfilingInfo(events[i], CL_PROFILING_COMMAND_START, sizeof time, &time, NULL));
        CHECK(clGetEventProfilingInfo(events[i], CL_PROFILING_COMMAND_END, sizeof time, &time, NULL));
        CHECK(clReleaseEvent(events[i]));
    }
}

int main(int count, char **arguments) {
    (void)arguments;
    int is_timed = count > 1;
    open_context();
    cl_command_queue queue = new_queue(is_timed ? CL_QUEUE_PROFILING_ENABLE : 0);
    cl_kernel kernel = new_kernel("tick", new_buffer(), 1);
    launch_batch(queue, kernel, is_timed);
    double began = seconds_on(CLOCK_MONOTONIC), cpu_began = seconds_on(CLOCK_PROCESS_CPUTIME_ID);
    for (int i = 0; i < LAUNCHES / BATCH; i++) launch_batch(queue, kernel, is_timed);
    /* Under pyrun this waits for the last records. */
    CHECK(clReleaseCommandQueue(queue));
    printf("%f %f\n", (seconds_on(CLOCK_MONOTONIC) - began) * 1e6 / LAUNCHES,
           (seconds_on(CLOCK_PROCESS_CPUTIME_ID) - cpu_began) * 1e6 / LAUNCHES);
}
