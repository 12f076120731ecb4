// Known loop nests, inlined calls and real calls. It needs no headers, so that it also compiles as HIP.
#include "helpers.cuh"

namespace grid {

__device__ __noinline__ float settle(float value, int rounds) {
    for (int round = 0; round < rounds; round++) { // round loop
        value = value * value + 0.25f;             // in settle
    }
    return value;
}

template <int Stride> __global__ void sweep(float *cells, int height, int width) {
    for (int row = 0; row < height; row++) {                        // row loop
        cells[row * Stride] = row_sum(cells + row * width, width); // calls row_sum
    }
}

template __global__ void sweep<4>(float *, int, int);

} // namespace grid

extern "C" __global__ void cube(volatile float *cells, int size) {
    for (int x = 0; x < size; x++) {         // x loop
        for (int y = 0; y < size; y++) {     // y loop
            for (int z = 0; z < size; z++) { // z loop
                cells[x + y + z] = z;        // in cube
            }
        }
    }
}

extern "C" __global__ void relax(float *cells, int steps) {
    for (int step = 0; step < steps; step++) {        // step loop
        cells[step] = grid::settle(cells[0], steps); // calls settle
    }
}
