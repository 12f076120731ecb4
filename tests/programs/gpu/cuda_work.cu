// An ordinary CUDA 12 or 13 program. Each argument names a piece of work, and they are done in turn.
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define CHECK(call) check((call), __LINE__)
#define PIECE static __attribute__((noinline, optimize("no-optimize-sibling-calls"))) void

enum : size_t { KB = 1 << 10, MB = 1 << 20, MS = 1000000 };

static float *data;
static char **rest; // of the arguments

static void check(cudaError_t error, int line) {
    if (error == cudaSuccess) return;
    printf("error %d at line %d\n", error, line);
    exit(3);
}

__global__ void scale(float *values) { values[threadIdx.x] *= 2; }
__global__ void shift(float *values) { values[threadIdx.x] += 1; }

__global__ void spin(unsigned long long duration_ns) {
    unsigned long long start, now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
    do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    while (now - start < duration_ns);
}

__device__ __noinline__ float churn(float x, int rounds) {
#pragma unroll 1
    for (int i = 0; i < rounds; i++) x = sinf(x) * cosf(x) + sqrtf(x * x + 1); // the hot line
    return x;
}

__global__ void heavy(float *values, int rounds) {
    float x = values[threadIdx.x]; // the cold line
    values[threadIdx.x] = churn(x, rounds);
}

static cudaStream_t new_stream() {
    cudaStream_t stream;
    CHECK(cudaStreamCreate(&stream));
    return stream;
}

static cudaEvent_t new_event() {
    cudaEvent_t event;
    CHECK(cudaEventCreate(&event));
    return event;
}

PIECE kernels() {
    for (int i = 0; i < 100; i++) scale<<<dim3(2, 3, 4), dim3(32, 4), 512>>>(data);
    CHECK(cudaDeviceSynchronize());
}

PIECE copies() {
    static char host[64 * KB];
    CHECK(cudaMemcpy(data, host, 64 * KB, cudaMemcpyHostToDevice));
    CHECK(cudaMemcpyAsync(data, host, 1000, cudaMemcpyHostToDevice, 0));
    CHECK(cudaMemcpy(data + 64 * KB, data, 3000, cudaMemcpyDeviceToDevice));
    CHECK(cudaMemsetAsync(data, 0, 5000, 0));
    CHECK(cudaMemcpy(host, data, 7000, cudaMemcpyDeviceToHost));
}

PIECE allocations() {
    float *pointer;
    size_t pitch;
    cudaPitchedPtr block;
    CHECK(cudaMallocHost(&pointer, 1));
    CHECK(cudaMallocAsync(&pointer, 20, 0));
    CHECK(cudaMallocManaged(&pointer, 300));
    CHECK(cudaMallocPitch(&pointer, &pitch, 100, 40));
    CHECK(cudaMalloc3D(&block, make_cudaExtent(100, 50, 10)));
    CHECK(cudaFree(pointer));
}

PIECE mistakes() {
    float *pointer;
    printf("%d", cudaMalloc(&pointer, 1ull << 50));
    scale<<<1, 4096>>>(data);
    printf(" %d", cudaGetLastError());
    printf(" %d\n", cudaGetLastError());
}

PIECE timed() {
    cudaEvent_t start = new_event(), end = new_event();
    // The first kernel keeps the stream busy while the others are launched, so the events see no gaps.
    spin<<<1, 1>>>(0);
    spin<<<1, 1>>>(200 * MS);
    CHECK(cudaEventRecord(start));
    for (int i = 0; i < 5; i++) spin<<<1, 1>>>(20 * MS);
    CHECK(cudaEventRecord(end));
    CHECK(cudaEventSynchronize(end));
    float ms;
    CHECK(cudaEventElapsedTime(&ms, start, end));
    printf("%f\n", ms / 1000);
}

PIECE overlapping() {
    cudaStream_t first = new_stream(), second = new_stream();
    spin<<<1, 1, 0, first>>>(200 * MS);
    spin<<<1, 1, 0, second>>>(200 * MS);
    CHECK(cudaDeviceSynchronize());
}

static __attribute__((noinline)) void *worker(void *) {
    cudaStream_t stream = new_stream();
    for (int i = 0; i < 500; i++) shift<<<1, 32, 0, stream>>>(data);
    CHECK(cudaStreamSynchronize(stream));
    return NULL;
}

PIECE threads() {
    pthread_t workers[4];
    for (pthread_t &thread : workers) pthread_create(&thread, NULL, worker, NULL);
    for (pthread_t thread : workers) pthread_join(thread, NULL);
}

PIECE second_device() {
    float *first_data = data;
    CHECK(cudaSetDevice(1));
    CHECK(cudaMalloc(&data, MB));
    CHECK(cudaMemcpyAsync(data, first_data, 9000, cudaMemcpyDefault, 0));
}

PIECE graph() {
    cudaStream_t stream = new_stream();
    cudaGraph_t captured;
    cudaGraphExec_t ready;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    for (int i = 0; i < 3; i++) scale<<<1, 32, 0, stream>>>(data);
    shift<<<1, 32, 0, stream>>>(data);
    CHECK(cudaStreamEndCapture(stream, &captured));
    CHECK(cudaGraphInstantiate(&ready, captured, 0));
    for (int i = 0; i < 10; i++) CHECK(cudaGraphLaunch(ready, stream));
    CHECK(cudaStreamSynchronize(stream));
}

/* A second stream joins a capture and leaves it. Afterwards both work as before. */
PIECE forked_capture() {
    cudaStream_t origin = new_stream(), branch = new_stream();
    cudaEvent_t fork = new_event(), join = new_event();
    cudaGraph_t captured;
    scale<<<1, 32, 0, origin>>>(data);
    shift<<<1, 32, 0, branch>>>(data);
    CHECK(cudaStreamBeginCapture(origin, cudaStreamCaptureModeGlobal));
    CHECK(cudaEventRecord(fork, origin));
    CHECK(cudaStreamWaitEvent(branch, fork));
    CHECK(cudaEventRecord(join, branch));
    CHECK(cudaStreamWaitEvent(origin, join));
    CHECK(cudaStreamEndCapture(origin, &captured));
    CHECK(cudaEventRecord(join, branch));
    CHECK(cudaStreamWaitEvent(origin, join));
}

PIECE waits() {
    cudaStream_t other = new_stream();
    cudaEvent_t event = new_event();
    spin<<<1, 1>>>(300 * MS);
    CHECK(cudaEventRecord(event, 0));
    scale<<<1, 32>>>(data);
    CHECK(cudaStreamWaitEvent(other, event));
    shift<<<1, 32, 0, other>>>(data);
    cudaEventQuery(event);
    cudaStreamQuery(other);
    CHECK(cudaEventSynchronize(event));
    CHECK(cudaStreamSynchronize(0));
    CHECK(cudaStreamSynchronize(other));
    CHECK(cudaStreamQuery(other));
    float value;
    CHECK(cudaMemcpy(&value, data, sizeof value, cudaMemcpyDeviceToHost));
    CHECK(cudaDeviceSynchronize());
}

static void prefetch(void *memory, size_t bytes, bool to_device) {
#if CUDART_VERSION >= 13000
    CHECK(cudaMemPrefetchAsync(memory, bytes, {to_device ? cudaMemLocationTypeDevice : cudaMemLocationTypeHost, 0}, 0));
#else
    CHECK(cudaMemPrefetchAsync(memory, bytes, to_device ? 0 : cudaCpuDeviceId));
#endif
    CHECK(cudaDeviceSynchronize());
}

PIECE unified() {
    int can_migrate;
    CHECK(cudaDeviceGetAttribute(&can_migrate, cudaDevAttrConcurrentManagedAccess, 0));
    if (!can_migrate) return (void)puts("this GPU does not migrate on demand");
    char *memory;
    CHECK(cudaMallocManaged(&memory, 8 * MB));
    memset(memory, 1, 8 * MB);
    prefetch(memory, 8 * MB, true);
    prefetch(memory, 4 * MB, false);
}

PIECE sampled() {
    for (int i = 0; i < 3; i++) heavy<<<256, 128>>>(data, 50000);
    CHECK(cudaDeviceSynchronize());
}

// Prints the least time of a launch, in seconds.
PIECE launches() {
    double least = 1;
    for (int round = 0; round < 20; round++) {
        timespec start, end;
        clock_gettime(CLOCK_MONOTONIC, &start);
        for (int i = 0; i < 500; i++) shift<<<1, 32>>>(data);
        clock_gettime(CLOCK_MONOTONIC, &end);
        CHECK(cudaDeviceSynchronize());
        least = fmin(least, (end.tv_sec - start.tv_sec + (end.tv_nsec - start.tv_nsec) / 1e9) / 500);
    }
    printf("%.9f\n", least);
}

// The GPU is busy at nearly every instant.
PIECE busy() {
    for (int i = 0; i < 20; i++) {
        spin<<<1, 1>>>(100 * MS);
        CHECK(cudaStreamSynchronize(0));
    }
}

PIECE reset() {
    CHECK(cudaDeviceReset());
    CHECK(cudaMalloc(&data, MB));
}

PIECE child() {
    if (fork() == 0) exit(0);
    wait(NULL);
}

PIECE compute() {
    for (clock_t end = clock() + CLOCKS_PER_SEC / 10; clock() < end;)
        for (volatile int i = 0; i < 10000; i = i + 1) {
        }
}

PIECE hang() { spin<<<1, 1>>>(1000000 * MS); }
PIECE synchronise() { CHECK(cudaDeviceSynchronize()); }
PIECE replace() { execv("/proc/self/exe", rest); }
PIECE quit() { _exit(0); }
PIECE die() { raise(SIGKILL); }

int main(int, char **arguments) {
#define NAMED(piece)                                                                                                   \
    { #piece, piece }
    static const struct {
        const char *name;
        void (*run)();
    } pieces[] = {
        NAMED(kernels),     NAMED(copies),  NAMED(allocations),   NAMED(mistakes),    NAMED(timed),
        NAMED(overlapping), NAMED(threads), NAMED(second_device), NAMED(graph),       NAMED(waits),
        NAMED(unified),     NAMED(sampled), NAMED(launches),      NAMED(busy),        NAMED(reset),
        NAMED(child),       NAMED(compute), NAMED(hang),          NAMED(synchronise), NAMED(replace),
        NAMED(quit),        NAMED(die), NAMED(forked_capture),
    };
    CHECK(cudaMalloc(&data, MB));
    for (rest = arguments + 1; *rest; rest++)
        for (const auto &piece : pieces)
            if (strcmp(piece.name, *rest) == 0) piece.run();
}
