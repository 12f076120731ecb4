/* For a real GPU and any version of ROCm. Prints what it did and saw, as JSON. With an argument, it only times that
 * many launches of an empty kernel. */
#include <hip/hip_runtime.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>

#define CHECK(call)                                                                                                    \
    if (hipError_t error = (call)) exit(fprintf(stderr, "%s failed with %d\n", #call, error) > 0)
#define STEP static __attribute__((noinline, disable_tail_calls))

enum : long { COUNT = 1 << 20, BYTES = COUNT * sizeof(int), SPINS = 5, CYCLES = 20000000 };

/* The stand-in takes each kernel's first argument for its nanoseconds. */
__device__ void spend(long cycles) {
    for (long start = clock64(); clock64() - start < cycles;) continue;
}

__global__ void lead_in(long cycles) { spend(cycles); }
__global__ void spin(long cycles) { spend(cycles); }
__global__ void nothing(long) {}

__global__ void add(long amount, int *values) { values[blockIdx.x * blockDim.x + threadIdx.x] += amount; }
__global__ void in_graph(long amount, int *values) { values[threadIdx.x] += amount; }

static hipStream_t stream;
static int *values, *host;

STEP void upload() {
    CHECK(hipMemset(values, 0, BYTES));
    CHECK(hipMemcpy(values, host, BYTES, hipMemcpyHostToDevice));
    CHECK(hipMemcpyAsync(values, host, BYTES / 2, hipMemcpyDefault, stream));
}

STEP void add_often() {
    for (int i = 0; i < 30; i++) add<<<COUNT / 256, 256, 0, stream>>>(1, values);
}

STEP void add_seldom() {
    for (int i = 0; i < 7; i++) add<<<COUNT / 256, 256, 0, stream>>>(100, values);
}

STEP void run_graph() {
    hipGraph_t graph;
    hipGraphExec_t ready;
    CHECK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    for (int i = 0; i < 3; i++) in_graph<<<1, 64, 0, stream>>>(1000, values);
    CHECK(hipStreamEndCapture(stream, &graph));
    CHECK(hipGraphInstantiate(&ready, graph, nullptr, nullptr, 0));
    for (int i = 0; i < 4; i++) CHECK(hipGraphLaunch(ready, stream));
}

/* The device is kept busy meanwhile, so that the host's delays are in neither side's times. */
STEP double time_spins() {
    hipEvent_t start, end;
    float milliseconds;
    CHECK(hipEventCreate(&start));
    CHECK(hipEventCreate(&end));
    lead_in<<<1, 64, 0, stream>>>(15 * CYCLES);
    CHECK(hipEventRecord(start, stream));
    for (int i = 0; i < SPINS; i++) spin<<<1, 64, 0, stream>>>(CYCLES);
    CHECK(hipEventRecord(end, stream));
    CHECK(hipEventSynchronize(end));
    CHECK(hipEventElapsedTime(&milliseconds, start, end));
    return milliseconds / 1e3;
}

STEP long download() {
    CHECK(hipStreamSynchronize(stream));
    CHECK(hipMemcpy(host, values, BYTES, hipMemcpyDeviceToHost));
    long sum = 0;
    for (long i = 0; i < COUNT; i++) sum += host[i];
    return sum;
}

STEP double time_launches(int count) {
    auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < count; i++) nothing<<<1, 64, 0, stream>>>(0);
    CHECK(hipStreamSynchronize(stream));
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / count;
}

int main(int count, char **words) {
    CHECK(hipStreamCreateWithFlags(&stream, hipStreamDefault));
    if (count > 1) {
        time_launches(100);
        printf("{\"launch\": %.9f}\n", time_launches(atoi(words[1])));
        return 0;
    }
    CHECK(hipMalloc(&values, BYTES));
    CHECK(hipHostMalloc(&host, BYTES));
    for (long i = 0; i < COUNT; i++) host[i] = i % 7;
    upload();
    add_often();
    add_seldom();
    run_graph();
    double spin_seconds = time_spins();
    printf("{\"bytes\": %ld, \"sum\": %ld, \"spin\": %.9f}\n", (long)BYTES, download(), spin_seconds);
    CHECK(hipFree(values));
    CHECK(hipGetLastError());
}
