// For sm_100, ptxas compares the outer counter at the top of its loop, several blocks before the branch.
extern "C" __global__ void tiled(int size, float *product, const float *left, const float *right, int width) {
    __shared__ float rows[32][32], columns[32][32];
    float sum = 0;
    int x = threadIdx.x, y = threadIdx.y;
    for (int tile = 0; tile < size; tile += width) { // tile loop
        rows[y][x] = left[y * size + tile + x];
        columns[y][x] = right[(tile + y) * size + x];
        __syncthreads();
        for (int k = 0; k < width; k++) { // term loop
            sum += rows[y][k] * columns[k][x];
        }
        __syncthreads();
    }
    product[y * size + x] = sum;
}
