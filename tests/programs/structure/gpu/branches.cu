// Control flow that a listing spells in unusual ways: jump tables, a call through a pointer, a trap, a shuffle.
__device__ __noinline__ float twice(float value) { return value * 2; }
__device__ __noinline__ float third(float value) { return value / 3; }
__device__ float (*operations[2])(float) = {twice, third};

extern "C" __global__ void interpret(float *cells, const int *program, int length) {
    float value = cells[0];
    for (int counter = 0; counter < length; counter++) { // program loop
        switch (program[counter]) {
        case 0: value += cells[1]; break;
        case 1: value = operations[length & 1](value); break; // calls a pointer
        case 2: cells[3] = value; break;                      // in a case
        case 3: cells[4] = -value; break;
        case 4: value *= cells[5]; break;
        case 5: __trap();
        case 6: cells[7] = 1; break;
        case 7: cells[9] = value; break;
        case 8: value = __shfl_sync(~0U, value, 1); break;
        case 9: value /= cells[2];
        }
    }
    cells[0] = value; // after the loop
}
