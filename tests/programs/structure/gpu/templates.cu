// Deep inlining, from CUB's block algorithms.
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_reduce.cuh>

constexpr int threads = 128, items = 4;

template <typename Key> __global__ void sort(Key *keys) {
    using Sort = cub::BlockRadixSort<Key, threads, items>;
    __shared__ typename Sort::TempStorage storage;
    Key mine[items];
    for (int item = 0; item < items; item++) mine[item] = keys[threadIdx.x * items + item];
    Sort(storage).Sort(mine);
    for (int item = 0; item < items; item++) keys[threadIdx.x * items + item] = mine[item];
}

template __global__ void sort<int>(int *);
template __global__ void sort<double>(double *);

__global__ void total(double *values) {
    using Reduce = cub::BlockReduce<double, threads>;
    __shared__ typename Reduce::TempStorage storage;
    values[0] = Reduce(storage).Sum(exp(values[threadIdx.x]) / values[1]);
}
