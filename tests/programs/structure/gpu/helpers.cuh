__device__ __forceinline__ float wave(float value) {
    return __sinf(value) * value; // in wave
}

__device__ __forceinline__ float row_sum(const float *row, int width) {
    float sum = 0;
    for (int column = 0; column < width; column++) { // column loop
        sum += wave(row[column]);                    // calls wave
    }
    return sum;
}
