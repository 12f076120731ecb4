/* Three rounds of an upload, a kernel on each of two queues, and a download. The second kernel waits for the first. */
#include "../gpu/opencl_setup.h"

int main(void) {
    open_context();
    program = new_program();
    CHECK(clBuildProgram(program, 0, NULL, "", NULL, NULL));
    cl_command_queue first = new_queue(0), second = new_queue(0);
    cl_mem buffer = new_buffer();
    cl_kernel kernel = MAKE(clCreateKernel, program, "spin");
    int steps = 2000000;
    CHECK(clSetKernelArg(kernel, 0, sizeof(cl_mem), (void *)&buffer));
    CHECK(clSetKernelArg(kernel, 1, sizeof steps, &steps));
    for (int round = 0; round < 3; round++) {
        cl_event done;
        CHECK(clEnqueueWriteBuffer(first, buffer, CL_TRUE, 0, 200, host, NO_EVENTS));
        launch(first, kernel, 0, NULL, &done);
        CHECK(clFlush(first));
        launch(second, kernel, 1, &done, NULL);
        CHECK(clFinish(second));
        CHECK(clEnqueueReadBuffer(second, buffer, CL_TRUE, 0, 100, host, NO_EVENTS));
    }
    return 0;
}
