/* Smooths a signal with OpenCL. After each step it fetches the whole signal to look for the peak, and the device has
 * nothing to do meanwhile: `pyprof gpu` charges that idle time to find_peak. docs/gpu-opencl.md has the commands. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { SIZE = 1 << 20, GROUP = 64, STEPS = 300 };

static const char *source = "kernel void smooth(global const float *from, global float *to) {\n"
                            "    size_t i = get_global_id(0), last = get_global_size(0) - 1;\n"
                            "    to[i] = (from[i ? i - 1 : i] + from[i] + from[i < last ? i + 1 : i]) / 3;\n"
                            "}\n";
static float values[SIZE];

static void check(cl_int status) {
    if (status == CL_SUCCESS) return;
    fprintf(stderr, "OpenCL error %d\n", status);
    exit(1);
}

__attribute__((noinline)) static float find_peak(void) {
    float peak = 0;
    for (int i = 0; i < SIZE; i++) peak = fmaxf(peak, values[i]);
    return peak;
}

__attribute__((noinline)) static void advance(cl_command_queue queue, cl_kernel kernel, cl_mem from, cl_mem to) {
    size_t size = SIZE, group = GROUP;
    check(clSetKernelArg(kernel, 0, sizeof from, &from));
    check(clSetKernelArg(kernel, 1, sizeof to, &to));
    check(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &size, &group, 0, NULL, NULL));
    check(clEnqueueReadBuffer(queue, to, CL_TRUE, 0, sizeof values, values, 0, NULL, NULL));
}

int main(void) {
    cl_platform_id platform;
    cl_device_id device;
    check(clGetPlatformIDs(1, &platform, NULL));
    check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    check(clBuildProgram(program, 0, NULL, "", NULL, NULL));
    cl_kernel kernel = clCreateKernel(program, "smooth", NULL);

    for (int i = 0; i < SIZE; i++) values[i] = (float)(i % 1000);
    cl_mem buffers[2];
    for (int i = 0; i < 2; i++) buffers[i] = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof values, values, NULL);
    for (int step = 0; step < STEPS; step++) {
        advance(queue, kernel, buffers[step % 2], buffers[(step + 1) % 2]);
        float peak = find_peak();
        if (peak < 1) break;
        if (step % 100 == 0) printf("step %d: the peak is %g\n", step, peak);
    }
}
