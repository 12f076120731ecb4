/* Built as a code object, and as a plug-in. */
#include <hip/hip_runtime.h>

extern "C" __global__ void loaded(long count, float *values) {
    for (long i = threadIdx.x; i < count; i += blockDim.x) values[i] *= 2;
}

extern "C" int run_plug_in(int launches) {
    for (int i = 0; i < launches; i++) loaded<<<1, 64>>>(1000, nullptr);
    return hipDeviceSynchronize();
}
