// One launch in an NVTX range, and one after it.
#include <nvtx3/nvToolsExt.h>

__global__ void kernel() {}

int main() {
    for (int step = 0; step < 2; step++) {
        if (!step) nvtxRangePushA("first");
        kernel<<<1, 1>>>();
        if (!step) nvtxRangePop();
    }
    return cudaDeviceSynchronize();
}
