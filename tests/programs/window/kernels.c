/* Two phases with kernels of their own. The second does not wait for its last one. */
#include <hpcscope.h>

#include "../gpu/opencl_setup.h"

int main(void) {
    open_context();
    program = new_program();
    CHECK(clBuildProgram(program, 0, NULL, "", NULL, NULL));
    cl_command_queue queue = new_queue(0);
    cl_mem buffer = new_buffer();
    cl_kernel kernels[] = {MAKE(clCreateKernel, program, "tick"), MAKE(clCreateKernel, program, "spin")};
    const char *names[] = {"ticking", "spinning"};
    for (int phase = 0; phase < 2; phase++) {
        int steps = 10000000;
        CHECK(clSetKernelArg(kernels[phase], 0, sizeof(cl_mem), (void *)&buffer));
        CHECK(clSetKernelArg(kernels[phase], 1, sizeof steps, &steps));
        hpcscope_region_begin(names[phase]);
        for (int round = 0; round < 6 - 2 * phase; round++) {
            CHECK(clEnqueueWriteBuffer(queue, buffer, CL_TRUE, 0, 100 << phase, host, NO_EVENTS));
            launch(queue, kernels[phase], 0, NULL, NULL);
        }
        if (!phase) CHECK(clFinish(queue));
        hpcscope_region_end(names[phase]);
    }
    return clFinish(queue);
}
