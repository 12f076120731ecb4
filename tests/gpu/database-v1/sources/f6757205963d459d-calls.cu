// A kernel whose functions have several callers, call each other in a cycle, and are called through a register.
#define FUNCTION extern "C" __device__ __noinline__ float

FUNCTION leaf(float value, int rounds) {
    for (int round = 0; round < rounds; round++) {
        value = value * value + 0.25f; // in leaf
    }
    return value;
}

FUNCTION left(float value, int rounds) { return leaf(value, rounds) + 1; }
FUNCTION right(float value, int rounds) { return leaf(value, rounds) * 3; }

FUNCTION pong(float value, int depth);
FUNCTION ping(float value, int depth) { return depth ? pong(value, depth - 1) * value : value; }
FUNCTION pong(float value, int depth) { return depth ? ping(value, depth - 1) + value : value; }

FUNCTION chosen(float value, int rounds) { return value * (float)rounds; }
__device__ float (*choice)(float, int) = chosen;

extern "C" __global__ void solve(float *cells, int rounds) {
    cells[0] = left(cells[0], rounds);
    cells[1] = right(cells[1], rounds);
    cells[2] = ping(cells[2], rounds);
    cells[3] = choice(cells[3], rounds);
}

extern "C" __global__ void other(float *cells, int rounds) { cells[0] = leaf(cells[0], rounds); }
