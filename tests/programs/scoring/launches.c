/* launches STEPS: each step copies to an OpenCL device, runs two kernels, waits and copies back. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdlib.h>

enum { SIZE = 1024 };
static float values[SIZE];

int main(int count, char **words) {
    const char *source = "kernel void bump(global float *values) { values[get_global_id(0)] += 1; }";
    cl_platform_id platform;
    cl_device_id device;
    if (clGetPlatformIDs(1, &platform, NULL) || clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL))
        return 1;
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    if (clBuildProgram(program, 1, &device, "", NULL, NULL)) return 1;
    cl_kernel kernel = clCreateKernel(program, "bump", NULL);
    cl_mem buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, sizeof values, NULL, NULL);
    clSetKernelArg(kernel, 0, sizeof buffer, &buffer);
    for (int step = 0; step < atoi(words[1]); step++) {
        clEnqueueWriteBuffer(queue, buffer, CL_TRUE, 0, sizeof values, values, 0, NULL, NULL);
        for (int turn = 0; turn < 2; turn++)
            clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){SIZE}, NULL, 0, NULL, NULL);
        clFinish(queue);
        clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof values, values, 0, NULL, NULL);
    }
}
