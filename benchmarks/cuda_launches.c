/* cuda_launches CUBIN KERNEL COUNT: launches from 32 calls deep, through the stand-ins' runtime and driver. Prints the
 * process's CPU nanoseconds for each launch, and its peak resident kilobytes after a fifth of them and after all. */
#include <cuda_runtime_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

void *__cudaRegisterFatBinary(const void **wrapper);
void __cudaRegisterFunction(void *binary, const void *host_function, const char *name);

static char image[1 << 20];
static volatile int depth_reached;

__attribute__((noinline)) static void descend(int depth, long count) {
    if (depth > 1)
        descend(depth - 1, count);
    else
        for (long i = 0; i < count; i++) cudaLaunchKernel(image, (dim3){1, 1, 1}, (dim3){32, 1, 1}, NULL, 0, NULL);
    depth_reached = depth;
}

static long peak_kilobytes(void) {
    long kilobytes = 0;
    FILE *status = fopen("/proc/self/status", "r");
    for (char line[256]; fgets(line, sizeof line, status);) sscanf(line, "VmHWM: %ld", &kilobytes);
    fclose(status);
    return kilobytes;
}

int main(int count, char **arguments) {
    FILE *file = count == 4 ? fopen(arguments[1], "rb") : NULL;
    if (!file || !fread(image, 1, sizeof image, file)) return 1;
    __cudaRegisterFunction(__cudaRegisterFatBinary((const void *[]){NULL, image}), image, arguments[2]);
    long launches = atol(arguments[3]);
    descend(32, launches / 5);
    long early_kilobytes = peak_kilobytes();
    clock_t began = clock();
    descend(32, launches - launches / 5);
    cudaDeviceSynchronize();
    double spent_ns = (double)(clock() - began) * 1e9 / CLOCKS_PER_SEC;
    printf("%f %ld %ld\n", spent_ns / (double)(launches - launches / 5), early_kilobytes, peak_kilobytes());
}
