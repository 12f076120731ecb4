/* What the OpenCL programs share: a context over all devices, a few kernels, and a choice of scenes. */
#pragma once

#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_0_APIS
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define FRAME __attribute__((noinline)) static
#define NO_EVENTS 0, NULL, NULL
#define CHECK(call) check(call, #call)
#define MAKE(function, ...)                                                                                            \
    ({                                                                                                                 \
        cl_int error_;                                                                                                 \
        __auto_type made_ = function(__VA_ARGS__, &error_);                                                            \
        check(error_, #function);                                                                                      \
        made_;                                                                                                         \
    })

#define TIMES_4(text) text text text text
#define LONG_NAME TIMES_4(TIMES_4("long_name"))

enum { BYTES = 4096 };

static cl_device_id devices[4];
static cl_uint device_count;
static cl_context context;
static cl_program program;
static char host[BYTES];

static inline void check(cl_int status, const char *what) {
    if (status == CL_SUCCESS) return;
    fprintf(stderr, "%s gave %d\n", what, status);
    exit(1);
}

static inline double seconds_on(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static inline void open_context(void) {
    cl_platform_id platforms[8];
    cl_uint count = 0;
    CHECK(clGetPlatformIDs(8, platforms, &count));
    for (cl_uint i = 0; i < count && i < 8; i++) {
        char name[256] = "";
        clGetPlatformInfo(platforms[i], CL_PLATFORM_NAME, sizeof name, name, NULL);
        if (strstr(name, "Portable"))
            CHECK(clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_CPU, 4, devices, &device_count));
    }
    context = MAKE(clCreateContext, NULL, device_count, devices, NULL, NULL);
}

static inline cl_program new_program(void) {
    const char *source = "kernel void tick(global int *data, int n) { data[0] += n; }\n"
                         "kernel void spin(global volatile int *data, int n) { while (n--) data[1]++; }\n"
                         "kernel void tile(global int *data, int n, local int *room) {\n"
                         "    room[get_local_id(0)] = n; barrier(CLK_LOCAL_MEM_FENCE); data[2] = room[0]; }\n"
                         "kernel void " LONG_NAME "(global int *data, int n) { data[3] = n; }\n";
    return MAKE(clCreateProgramWithSource, context, 1, &source, NULL);
}

static inline cl_mem new_buffer(void) { return MAKE(clCreateBuffer, context, CL_MEM_COPY_HOST_PTR, BYTES, host); }

static inline cl_command_queue new_queue(cl_command_queue_properties flags) {
    return MAKE(clCreateCommandQueue, context, devices[0], flags);
}

static inline cl_kernel new_kernel(const char *name, cl_mem buffer, int n) {
    if (!program) CHECK(clBuildProgram(program = new_program(), 0, NULL, "", NULL, NULL));
    cl_kernel kernel = MAKE(clCreateKernel, program, name);
    CHECK(clSetKernelArg(kernel, 0, sizeof buffer, &buffer));
    CHECK(clSetKernelArg(kernel, 1, sizeof n, &n));
    return kernel;
}

static inline void launch(cl_command_queue queue, cl_kernel kernel, cl_uint count, const cl_event *waits,
                          cl_event *event) {
    size_t one = 1;
    CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &one, &one, count, waits, event));
}

static inline cl_int state_of(cl_event event) {
    cl_int state;
    CHECK(clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, NULL));
    return state;
}

struct scene {
    const char *name;
    void (*play)(void);
};

#define SCENE(name)                                                                                                    \
    { #name, name }
#define PLAY_ONE_OF(...)                                                                                               \
    int main(int count, char **arguments) {                                                                            \
        static const struct scene scenes[] = {__VA_ARGS__, {0}};                                                       \
        const struct scene *scene = scenes;                                                                            \
        while (count == 2 && scene->name && strcmp(scene->name, arguments[1]) != 0) scene++;                           \
        if (count != 2 || !scene->name) return 2;                                                                      \
        setvbuf(stdout, NULL, _IONBF, 0);                                                                              \
        open_context();                                                                                                \
        scene->play();                                                                                                 \
        return 0;                                                                                                      \
    }
