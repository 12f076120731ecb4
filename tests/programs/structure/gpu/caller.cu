// A second unit for -rdc, with inlined calls of its own and a function that the linker discards.
namespace grid {
__device__ float settle(float value, int rounds);
}

static __device__ __forceinline__ float shifted(const float *cells) {
    return cells[0] * cells[1] + 3; // in shifted
}

__device__ __noinline__ float unused(const float *cells) { return shifted(cells) * cells[2]; }

extern "C" __global__ void visit(float *cells) {
    float value = shifted(cells);      // calls shifted
    cells[0] = grid::settle(value, 7); // calls another unit
}
