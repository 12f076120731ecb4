/* A program of the driver API: cuda_driver CUBIN KERNEL [DEVICE]. It makes a second context on that device. */
#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(call)                                                                                                    \
    if ((call) != CUDA_SUCCESS) exit(__LINE__)

static char image[1 << 20];

__attribute__((noinline)) static CUcontext use(int number, const char *name) {
    CUdevice device;
    CUcontext context;
    CUmodule module;
    CUfunction kernel;
    CUdeviceptr data;
    int rounds = 1;
    CHECK(cuDeviceGet(&device, number));
    CHECK(cuCtxCreate(&context, NULL, 0, device));
    CHECK(cuMemAlloc(&data, 4096));
    CHECK(cuMemcpyHtoD(data, image, 1024));
    CHECK(cuMemcpyDtoD(data + 2048, data, 512));
    for (int i = 0; i < 2; i++) {
        CHECK(cuModuleLoadData(&module, image));
        CHECK(cuModuleGetFunction(&kernel, module, name));
        CHECK(cuLaunchKernel(kernel, 1, 1, 1, 32, 1, 1, 0, NULL, (void *[]){&data, &rounds}, NULL));
        CHECK(cuCtxSynchronize());
        CHECK(cuModuleUnload(module));
    }
    return context;
}

int main(int count, char **arguments) {
    FILE *file = fopen(arguments[1], "rb");
    if (!file || !fread(image, 1, sizeof image, file)) return 1;
    CHECK(cuInit(0));
    CUcontext first = use(0, arguments[2]);
    if (count > 3) use(atoi(arguments[3]), arguments[2]);
    CHECK(cuCtxSynchronize_v2(first));
    CHECK(cuCtxDestroy(first));
}
