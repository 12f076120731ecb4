/* Plays the scene that its first argument names, and prints what HIP tells it. */
#include <hip/hip_runtime.h>

#include "newer.h"

#include <cerrno>
#include <iostream>
#include <map>
#include <string>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>
#include <vector>

#include "hpcscope.h"

#define SHOW(...) std::cout << #__VA_ARGS__ << " = " << (long)(__VA_ARGS__) << std::endl
#define SCENE(name)                                                                                                    \
    { #name, name }

enum : long { US = 1000, MS = 1000 * US, HOUR = 3600000 * MS };

__global__ void first(long) {}
__global__ void second(long) {}
__global__ void third(long) {}

static char **words;

static hipStream_t new_stream(unsigned flags = hipStreamNonBlocking) {
    hipStream_t stream = nullptr;
    hipStreamCreateWithFlags(&stream, flags);
    return stream;
}

static hipEvent_t new_event() {
    hipEvent_t event = nullptr;
    hipEventCreate(&event);
    return event;
}

static int current_device() {
    int device = -1;
    hipGetDevice(&device);
    return device;
}

static void errors() {
    static char host[8];
    void *device = nullptr, *huge;
    long duration = US;
    void *arguments[] = {&duration};
    SHOW(hipMalloc(&device, 8));
    SHOW(hipMalloc(&huge, 1L << 50));
    SHOW(hipPeekAtLastError());
    errno = EDOM;
    SHOW(hipMemcpy(device, host, 8, hipMemcpyDefault));
    SHOW(errno == EDOM);
    SHOW(hipPeekAtLastError());
    first<<<1, 1>>>(US);
    SHOW(hipPeekAtLastError());
    SHOW(hipGetLastError());
    SHOW(hipGetLastError());
    first<<<1, 5000>>>(US);
    SHOW(hipGetLastError());
    SHOW(hipSetDevice(99));
    SHOW(hipLaunchKernel(host, 1, 1, arguments, 0, nullptr));
    SHOW(hipGetLastError());
    SHOW(hipGetLastError());
    SHOW(hipModuleLaunchKernel(nullptr, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr));
    hipStream_t gone = new_stream();
    SHOW(hipStreamDestroy(gone));
    SHOW(hipMemsetAsync(device, 0, 8, gone));
    SHOW(hipPeekAtLastError());
    SHOW(hipStreamSynchronize(gone));
    SHOW(hipDeviceSynchronize());
    SHOW(hipGetLastError());
    first<<<1, 1>>>(HOUR);
    SHOW(hipStreamQuery(nullptr));
    SHOW(hipGetLastError());
}

static void work_on(int device) {
    hipSetDevice(device);
    hipStream_t stream = new_stream();
    for (int i = 0; i < 1500; i++) {
        first<<<1, 1, 0, stream>>>(US);
        second<<<1, 1, 0, hipStreamPerThread>>>(US);
    }
    hipStreamSynchronize(hipStreamPerThread);
    hipStreamDestroy(stream);
}

static void threads() {
    std::vector<std::thread> workers;
    for (int i = 0; i < 4; i++) workers.emplace_back(work_on, i % 2);
    for (auto &worker : workers) worker.join();
    hipSetDevice(2);
    hipStream_t far = new_stream();
    hipSetDevice(1);
    third<<<1, 1, 0, far>>>(US);
    SHOW(current_device());
    hipStreamSynchronize(far);
}

static void waits() {
    static char host[8];
    hipStream_t one = new_stream(), other = new_stream();
    hipEvent_t event = new_event(), stop = new_event();
    first<<<1, 1, 0, one>>>(20 * MS);
    hipEventRecord(event, one);
    hipStreamWaitEvent(other, event, 0);
    second<<<1, 1, 0, other>>>(MS);
    hipEventSynchronize(event);
    hipStreamSynchronize(other);
    hipMemcpy(host, nullptr, 8, hipMemcpyDeviceToHost);
    hipDeviceSynchronize();
    long duration = HOUR;
    void *arguments[] = {&duration};
    hipExtLaunchKernel((const void *)third, 1, 1, arguments, 0, one, nullptr, stop, 0);
    SHOW(hipEventQuery(stop));
    SHOW(hipStreamQuery(one));
}

/* The flush thread has work waiting, and makes a round, during the capture. */
static void capture() {
    hipStream_t origin = new_stream(0), branch = new_stream(), bystander = new_stream();
    hipEvent_t fork = new_event(), join = new_event();
    hipGraph_t graph;
    first<<<1, 1, 0, origin>>>(US);
    SHOW(hipStreamBeginCapture(origin, hipStreamCaptureModeGlobal));
    SHOW(hipStreamBeginCapture(origin, hipStreamCaptureModeGlobal));
    second<<<1, 1, 0, origin>>>(3 * MS);
    hipEventRecord(fork, origin);
    hipStreamWaitEvent(branch, fork, 0);
    second<<<1, 1, 0, branch>>>(4 * MS);
    hipEventRecord(join, branch);
    hipStreamWaitEvent(origin, join, 0);
    SHOW(hipMemsetAsync(nullptr, 0, 1, nullptr));
    std::thread([&] { SHOW(hipStreamEndCapture(origin, &graph)); }).join();
    for (int i = 0; i < 1100; i++) third<<<1, 1, 0, bystander>>>(US);
    usleep(200000);
    SHOW(hipStreamEndCapture(origin, &graph));

    hipGraphExec_t ready;
    size_t nodes;
    hipGraphGetNodes(graph, nullptr, &nodes);
    SHOW(nodes);
    hipGraphInstantiate(&ready, graph, nullptr, nullptr, 0);
    for (int i = 0; i < 3; i++) hipGraphLaunch(ready, origin);
    hipStreamBeginCapture(branch, hipStreamCaptureModeGlobal);
    hipStreamDestroy(branch);
    SHOW(hipDeviceSynchronize());
}

static void reset() {
    first<<<1, 1>>>(MS);
    hipDeviceSynchronize();
    second<<<1, 1>>>(HOUR);
    SHOW(hipDeviceReset());
    third<<<1, 1>>>(2 * MS);
    SHOW(hipDeviceSynchronize());
}

/* Waits to be killed. */
static void hang() {
    for (int i = 0; i < 10; i++) first<<<1, 1>>>(US);
    second<<<1, 1>>>(HOUR);
    SHOW(getpid());
    hipDeviceSynchronize();
}

static void forks() {
    if (fork() == 0) {
        second<<<1, 1>>>(US);
        exit(hipDeviceSynchronize());
    }
    wait(nullptr);
    first<<<1, 1>>>(US);
    hipDeviceSynchronize();
    if (fork() == 0) exit(0);
    wait(nullptr);
}

/* Is run with the measurement paused at first. */
static void pauses() {
    hipModule_t module;
    hipFunction_t function;
    long duration = US;
    void *arguments[] = {&duration};
    hipModuleLoad(&module, words[2]);
    hipModuleGetFunction(&function, module, "loaded");
    first<<<1, 1>>>(US);
    hpcscope_start();
    hipModuleLaunchKernel(function, 1, 1, 1, 64, 1, 1, 0, nullptr, arguments, nullptr);
    hpcscope_stop();
    third<<<1, 1>>>(US);
    hipDeviceSynchronize();
}

/* Loads each file that it is given, and uses the same handle for each one's kernel. */
static void modules() {
    long duration = US;
    void *arguments[] = {&duration};
    hipFunction_t function;
    for (int i = 2; words[i]; i++) {
        hipModule_t module;
        SHOW(hipModuleLoad(&module, words[i]));
        hipModuleGetFunction(&function, module, ("kernel" + std::to_string(i)).c_str());
        hipModuleLaunchKernel(function, 1, 1, 1, 64, 1, 1, 0, nullptr, arguments, nullptr);
        hipModuleUnload(module);
    }
    hipGetFuncBySymbol(&function, (const void *)third);
    hipModuleLaunchKernel(function, 1, 1, 1, 64, 1, 1, 0, nullptr, arguments, nullptr);
    hipDeviceSynchronize();
}

static void later() {
    first<<<1, 1>>>(US);
    hipDeviceSynchronize();
    usleep(1100000);
    second<<<1, 1>>>(300 * MS);
    for (int i = 0; i < 200; i++) third<<<1, 1>>>(1001);
    hipDeviceSynchronize();
}

/* A failed exec waits for a round of the flush thread. */
static void bursts() {
    for (int burst = 0; burst < 4; burst++) {
        for (int i = 0; i < 100; i++) first<<<1, 1>>>(US);
        hipDeviceSynchronize();
        execl("/", "/", nullptr);
    }
}

static void steady() {
    for (int i = 0; i < 100; i++) {
        first<<<1, 1>>>(MS);
        hipStreamSynchronize(nullptr);
    }
}

/* Each line of input is a launch function, nanoseconds, a grid, a block and a kernel's name; or a copy's bytes. */
static void replay() {
    hipModule_t module;
    hipModuleLoad(&module, words[2]);
    hipSetDevice(2);
    for (std::string form, name; std::cin >> form;) {
        long number;
        dim3 grid, block;
        std::cin >> number;
        if (form == "hipMemcpyWithStream") {
            hipMemcpyWithStream(nullptr, nullptr, number, hipMemcpyDeviceToDevice, nullptr);
            continue;
        }
        std::getline(std::cin >> grid.x >> grid.y >> grid.z >> block.x >> block.y >> block.z >> std::ws, name);
        void *arguments[] = {&number};
        hipFunction_t f;
        hipModuleGetFunction(&f, module, name.c_str());
        if (form == "hipLaunchKernel")
            hipLaunchKernel(f, grid, block, arguments, 0, nullptr);
        else if (form == "hipModuleLaunchKernel")
            hipModuleLaunchKernel(f, grid.x, grid.y, grid.z, block.x, block.y, block.z, 0, nullptr, arguments, nullptr);
        else
            MANGLED_EXT(f, grid.x * block.x, grid.y * block.y, grid.z * block.z, block.x, block.y, block.z, 0, nullptr,
                        arguments, nullptr, nullptr, nullptr, 0);
    }
    hipDeviceSynchronize();
}

/* Shows that the stand-in notices what the back end must not do. */
static void misuse() {
    float time;
    hipStream_t stream = new_stream();
    hipEvent_t event = new_event(), unused = new_event();
    hipEventRecord(event, stream);
    hipEventElapsedTime(&time, event, unused);
    hipGetStreamDeviceId(hipStreamPerThread);
    hipSetDevice(1);
    hipEventRecord(event, nullptr);
    hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal);
    hipEventQuery(event);
    hipEventRecord(event, stream);
    hipEventQuery(event);
    hipSetDevice(0);
    hipDeviceReset();
    hipEventQuery(event);
}

int main(int, char **arguments) {
    words = arguments;
    std::map<std::string, void (*)()> scenes = {
        SCENE(errors), SCENE(threads), SCENE(waits), SCENE(capture), SCENE(reset),  SCENE(hang),   SCENE(forks),
        SCENE(pauses), SCENE(modules), SCENE(later), SCENE(steady),  SCENE(replay), SCENE(misuse), SCENE(bursts),
    };
    scenes.at(words[1])();
}
