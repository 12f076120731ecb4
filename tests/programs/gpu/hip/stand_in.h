/* A stand-in for libamdhip64 with three simulated devices. Nothing runs and no data moves: a kernel lasts as many
 * nanoseconds as its first argument says. A call that HIP forbids fails, with a line on stderr that starts "REFUSED".
 *
 * HIP_STAND_IN_VERSION=7      errors stay until they are read, and memory types have the later numbers
 * HIP_STAND_IN_LOG=FILE       lists each call with its arguments
 * HIP_STAND_IN_QUICK_HOST=1   no time passes on the device between waits, so it never waits for the host
 * HIP_STAND_IN_EVENTS=N       no more than N events can be created
 * HIP_STAND_IN_DRIFT_PPM=N    the devices' clock runs fast
 * HIP_STAND_IN_JUMP_NS=N      and leaps ahead after the first hipDeviceSynchronize */
#pragma once

#include "newer.h"

#include <cstring>
#include <map>
#include <mutex>
#include <string>
#include <type_traits>

enum { DEVICES = 3, TRANSFER_NS = 2000 };

struct Graph {
    long duration_ns = 0;
    size_t nodes = 0;
};

struct Stream {
    int device = 0;
    bool is_blocking = true;
    long free_ns = 0;
    Graph *capture = nullptr;
};

long setting(const char *name, long otherwise = 0);
bool is_version_7();
void *new_handle(int kind);
std::string text_of(const void *address);

template <class T> std::string text_of(T *address) { return text_of((const void *)address); }
template <class T> std::string text_of(T number) { return std::to_string((long)number); }
template <class... T> std::string texts_of(T... values);
inline std::string text_of(dim3 size) { return texts_of(size.x, size.y, size.z); }
inline std::string text_of(hipExtent size) { return texts_of(size.width, size.height, size.depth); }
inline std::string text_of(hipPitchedPtr memory) {
    return texts_of(memory.ptr, memory.pitch, memory.xsize, memory.ysize);
}
template <class... T> std::string texts_of(T... values) { return (std::string() + ... + (" " + text_of(values))); }

/* Holds the library's one lock. */
class Call {
  public:
    template <class... T> explicit Call(const char *function, T... arguments) : name(function) {
        if (begin()) log(texts_of(arguments...));
    }
    hipError_t end(hipError_t result = hipSuccess);
    hipError_t refuse(hipError_t result, const char *reason);
    Stream *stream(hipStream_t handle);
    hipError_t enqueue(hipStream_t handle, long duration_ns, bool waits = false);
    void wait_until(long time_ns);
    bool is_named(const char *part) const { return strstr(name, part); }

  private:
    bool begin();
    void log(const std::string &arguments);
    const char *name;
    std::unique_lock<std::mutex> lock;
};

extern thread_local int current_device;

inline void pick_stream(hipStream_t &stream, hipStream_t argument) { stream = argument; }
template <class T> void pick_stream(hipStream_t &, T) {}

/* The body of each function that hip_stand_in.py writes from its declaration. */
template <class... T> hipError_t simulate(const char *name, T... arguments) {
    Call call(name, arguments...);
    hipStream_t stream = nullptr;
    (pick_stream(stream, arguments), ...);
    if (!call.is_named("Memcpy") && !call.is_named("Memset") && !call.is_named("Prefetch")) return call.end();
    return call.enqueue(stream, TRANSFER_NS, call.is_named("Memcpy") && !call.is_named("Async"));
}
