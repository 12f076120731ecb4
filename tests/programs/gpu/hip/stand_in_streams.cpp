/* The stand-in's streams, events and graphs. The time of each piece of work is fixed as it is queued. */
#include "stand_in.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <dlfcn.h>
#include <thread>
#include <unistd.h>
#include <utility>

namespace {

struct Event {
    int device;
    long time_ns = 0;
    Graph *capture = nullptr;
};

struct State {
    std::mutex lock;
    std::map<hipStream_t, Stream> streams;
    std::map<hipEvent_t, Event> events;
    std::map<const void *, Graph> graphs;
    Stream null_streams[DEVICES] = {{0}, {1}, {2}};
    std::map<Graph *, std::thread::id> captures;
    long frozen_ns = 0, jump_at_ns = 0;
    bool has_ended = false;
};

State &state() {
    static State *only = new State;
    return *only;
}

thread_local hipError_t last_error;
thread_local hipStream_t own_streams[DEVICES];
thread_local hipStreamCaptureMode capture_mode;

long now_ns() {
    timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

long submission_ns() {
    static const bool is_quick = setting("QUICK_HOST");
    if (!state().frozen_ns) state().frozen_ns = now_ns();
    return is_quick ? state().frozen_ns : now_ns();
}

bool is_null(const Stream *stream) { return stream == &state().null_streams[stream->device]; }

/* The null stream and the blocking streams of its device wait for each other. */
long ready_ns(const Stream *stream) {
    long time_ns = std::max(stream->free_ns, submission_ns());
    if (stream->is_blocking) time_ns = std::max(time_ns, state().null_streams[stream->device].free_ns);
    if (!is_null(stream)) return time_ns;
    for (auto &[handle, other] : state().streams)
        if (other.is_blocking && other.device == stream->device) time_ns = std::max(time_ns, other.free_ns);
    return time_ns;
}

bool would_join_capture(const Stream *stream) {
    if (!is_null(stream)) return false;
    for (auto &[handle, other] : state().streams)
        if (other.is_blocking && other.capture) return true;
    return false;
}

long device_free_ns() {
    long time_ns = state().null_streams[current_device].free_ns;
    for (auto &[handle, stream] : state().streams)
        if (stream.device == current_device) time_ns = std::max(time_ns, stream.free_ns);
    return time_ns;
}

template <class Map, class Key> auto *find(Map &map, Key key) {
    auto found = map.find(key);
    return found == map.end() ? nullptr : &found->second;
}

template <class Map> void erase_current_devices(Map &map) {
    for (auto item = map.begin(); item != map.end();)
        item = item->second.device == current_device ? map.erase(item) : std::next(item);
}

/* Some versions forbid asking during a capture whatever the thread's mode. */
hipError_t check_event(Call &call, const Event *event) {
    if (!event) return call.refuse(hipErrorInvalidHandle, "no such event");
    if (event->capture) return call.refuse(hipErrorCapturedEvent, "the event was captured");
    if (!state().captures.empty()) return call.refuse(hipErrorStreamCaptureUnsupported, "a capture is in progress");
    return hipSuccess;
}

hipError_t record(Call &&call, hipEvent_t handle, hipStream_t stream_handle) {
    Event *event = find(state().events, handle);
    Stream *stream = call.stream(stream_handle);
    if (!event || !stream) return call.refuse(hipErrorInvalidHandle, "no such event or stream");
    if (event->device != stream->device) return call.refuse(hipErrorInvalidHandle, "the event is another device's");
    if (would_join_capture(stream)) return call.refuse(hipErrorStreamCaptureImplicit, "it would join a capture");
    event->capture = stream->capture;
    if (!stream->capture) event->time_ns = stream->free_ns = ready_ns(stream);
    return call.end();
}

hipError_t wait_for_event(Call &&call, hipStream_t stream_handle, hipEvent_t handle) {
    Event *event = find(state().events, handle);
    Stream *stream = call.stream(stream_handle);
    if (!event || !stream) return call.refuse(hipErrorInvalidHandle, "no such event or stream");
    if (event->capture) stream->capture = event->capture;
    if (!event->capture) stream->free_ns = std::max(stream->free_ns, event->time_ns);
    return call.end();
}

hipError_t ask_stream(Call &&call, hipStream_t handle) {
    Stream *stream = call.stream(handle);
    if (!stream) return call.end(hipErrorContextIsDestroyed);
    if (stream->capture) return call.refuse(hipErrorStreamCaptureUnsupported, "the stream is capturing");
    if (call.is_named("Query")) return call.end(stream->free_ns > now_ns() ? hipErrorNotReady : hipSuccess);
    call.wait_until(ready_ns(stream));
    return call.end();
}

hipError_t begin_capture(Call &&call, hipStream_t handle) {
    Stream *stream = call.stream(handle);
    if (!stream || is_null(stream) || stream->capture) return call.end(hipErrorIllegalState);
    stream->capture = new Graph;
    state().captures[stream->capture] = std::this_thread::get_id();
    return call.end();
}

hipError_t end_capture(Call &&call, hipStream_t handle, hipGraph_t *result) {
    Stream *stream = call.stream(handle);
    Graph *graph = stream ? stream->capture : nullptr;
    if (!graph) return call.end(hipErrorIllegalState);
    if (state().captures[graph] != std::this_thread::get_id()) return call.end(hipErrorStreamCaptureWrongThread);
    for (auto &[other_handle, other] : state().streams)
        if (other.capture == graph) other.capture = nullptr;
    state().captures.erase(graph);
    state().graphs[ *result = (hipGraph_t)new_handle(3)] = *graph;
    return call.end();
}

} // namespace

thread_local int current_device;

long setting(const char *name, long otherwise) {
    const char *text = getenv((std::string("HIP_STAND_IN_") + name).c_str());
    return text ? atol(text) : otherwise;
}

bool is_version_7() {
    static const bool answer = setting("VERSION") == 7;
    return answer;
}

/* Handles point nowhere, and are the same in each run. */
void *new_handle(int kind) {
    static long counts[8];
    return (void *)(((long)kind << 32) + ++counts[kind] * 0x10000);
}

std::string text_of(const void *address) {
    Dl_info module;
    if ((long)address < 8L << 32) return std::to_string((long)address);
    return dladdr(address, &module) ? "static+" + std::to_string((char *)address - (char *)module.dli_fbase) : "host";
}

static FILE *log_file() {
    static FILE *file = getenv("HIP_STAND_IN_LOG") ? fopen(getenv("HIP_STAND_IN_LOG"), "w") : nullptr;
    return file;
}

bool Call::begin() {
    lock = std::unique_lock<std::mutex>(state().lock);
    [[maybe_unused]] static int once = atexit([] { state().has_ended = true; });
    if (state().has_ended) refuse(hipErrorDeinitialized, "the library has shut down");
    return log_file();
}

void Call::log(const std::string &arguments) {
    fprintf(log_file(), "%s %s%s\n", gettid() == getpid() ? "main" : "other", name, arguments.c_str());
}

hipError_t Call::end(hipError_t result) {
    if (!is_version_7() || (result != hipSuccess && result != hipErrorNotReady)) last_error = result;
    return result;
}

hipError_t Call::refuse(hipError_t result, const char *reason) {
    fprintf(stderr, "REFUSED %s: %s\n", name, reason);
    return end(result);
}

Stream *Call::stream(hipStream_t handle) {
    if (handle == hipStreamPerThread || (!handle && is_named("_spt"))) {
        hipStream_t &own = own_streams[current_device];
        if (!state().streams.count(own)) state().streams[own = (hipStream_t)new_handle(7)] = {current_device};
        handle = own;
    }
    return handle ? find(state().streams, handle) : &state().null_streams[current_device];
}

hipError_t Call::enqueue(hipStream_t handle, long duration_ns, bool waits) {
    Stream *queue = stream(handle);
    if (!queue) return end(hipErrorContextIsDestroyed);
    if (would_join_capture(queue)) return end(hipErrorStreamCaptureImplicit);
    if (queue->capture) {
        queue->capture->duration_ns += duration_ns;
        queue->capture->nodes++;
        return end();
    }
    queue->free_ns = ready_ns(queue) + duration_ns;
    if (waits) wait_until(queue->free_ns);
    return end();
}

void Call::wait_until(long time_ns) {
    lock.unlock();
    timespec time = {time_ns / 1000000000, time_ns % 1000000000};
    while (now_ns() < time_ns) clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, nullptr);
    lock.lock();
    state().frozen_ns = now_ns();
}

extern "C" {

hipError_t hipPeekAtLastError() { return last_error; }
hipError_t hipGetLastError() { return std::exchange(last_error, hipSuccess); }

hipError_t hipStreamCreateWithFlags(hipStream_t *stream, unsigned flags) {
    Call call(__func__, flags);
    state().streams[ *stream = (hipStream_t)new_handle(1)] = {current_device, !(flags & hipStreamNonBlocking)};
    return call.end();
}

hipError_t hipStreamDestroy(hipStream_t handle) {
    Call call(__func__, handle);
    Stream *stream = find(state().streams, handle);
    if (!stream) return call.end(hipErrorContextIsDestroyed);
    state().captures.erase(stream->capture);
    call.wait_until(stream->free_ns);
    state().streams.erase(handle);
    return call.end();
}

int hipGetStreamDeviceId(hipStream_t handle) {
    Call call(__func__, handle);
    if (!handle) return current_device;
    if (Stream *stream = find(state().streams, handle)) return stream->device;
    call.refuse(hipErrorInvalidHandle, "ROCm 5.2 would crash");
    return -1;
}

hipError_t hipStreamIsCapturing(hipStream_t handle, hipStreamCaptureStatus *status) {
    Call call(__func__, handle);
    Stream *stream = call.stream(handle);
    if (!stream) return call.end(hipErrorInvalidValue);
    if (would_join_capture(stream)) return call.end(hipErrorStreamCaptureImplicit);
    *status = stream->capture ? hipStreamCaptureStatusActive : hipStreamCaptureStatusNone;
    return call.end();
}

hipError_t hipThreadExchangeStreamCaptureMode(hipStreamCaptureMode *mode) {
    std::swap(*mode, capture_mode);
    return Call(__func__, capture_mode).end();
}

hipError_t hipEventCreate(hipEvent_t *event) {
    Call call(__func__);
    static long allowance = setting("EVENTS", 1L << 40);
    if (allowance-- <= 0) return call.end(hipErrorOutOfMemory);
    state().events[ *event = (hipEvent_t)new_handle(2)] = {current_device};
    return call.end();
}

hipError_t hipEventDestroy(hipEvent_t event) {
    Call call(__func__, event);
    return state().events.erase(event) ? call.end() : call.refuse(hipErrorInvalidHandle, "no such event");
}

hipError_t hipEventQuery(hipEvent_t handle) {
    Call call(__func__, handle);
    Event *event = find(state().events, handle);
    if (hipError_t error = check_event(call, event)) return error;
    return call.end(event->time_ns > now_ns() ? hipErrorNotReady : hipSuccess);
}

hipError_t hipEventSynchronize(hipEvent_t handle) {
    Call call(__func__, handle);
    Event *event = find(state().events, handle);
    if (hipError_t error = check_event(call, event)) return error;
    call.wait_until(event->time_ns);
    return call.end();
}

hipError_t hipEventElapsedTime(float *milliseconds, hipEvent_t start_handle, hipEvent_t end_handle) {
    Call call(__func__, start_handle, end_handle);
    Event *start = find(state().events, start_handle), *end = find(state().events, end_handle);
    for (Event *event : {start, end}) {
        if (hipError_t error = check_event(call, event)) return error;
        if (!event->time_ns || event->time_ns > now_ns()) return call.refuse(hipErrorNotReady, "it has not passed");
    }
    if (start->device != end->device) return call.refuse(hipErrorInvalidHandle, "the events' devices differ");
    static const long drift_ppm = setting("DRIFT_PPM"), jump_ns = setting("JUMP_NS");
    auto leap = [](Event *event) { return state().jump_at_ns && event->time_ns > state().jump_at_ns ? jump_ns : 0; };
    long step_ns = end->time_ns - start->time_ns;
    *milliseconds = (float)((double)(step_ns + step_ns * drift_ppm / 1000000 + leap(end) - leap(start)) / 1e6);
    return call.end();
}

hipError_t hipDeviceSynchronize() {
    Call call(__func__);
    if (!state().captures.empty()) return call.refuse(hipErrorStreamCaptureUnsupported, "a capture is in progress");
    call.wait_until(device_free_ns());
    if (!state().jump_at_ns) state().jump_at_ns = now_ns();
    return call.end();
}

hipError_t hipDeviceReset() {
    Call call(__func__);
    state().null_streams[current_device].free_ns = 0;
    erase_current_devices(state().streams);
    erase_current_devices(state().events);
    return call.end();
}

hipError_t hipGraphInstantiate(hipGraphExec_t *result, hipGraph_t graph, hipGraphNode_t *, char *, size_t) {
    *result = (hipGraphExec_t)graph;
    return Call(__func__, graph).end();
}

hipError_t hipGraphGetNodes(hipGraph_t graph, hipGraphNode_t *, size_t *count) {
    Call call(__func__, graph);
    *count = state().graphs.at(graph).nodes;
    return call.end();
}

#define TWINS(name, parameters, body)                                                                                  \
    hipError_t name parameters { return body; }                                                                        \
    hipError_t name##_spt parameters { return body; }
/* clang-format off */
TWINS(hipEventRecord, (hipEvent_t e, hipStream_t s), record(Call(__func__, e, s), e, s))
TWINS(hipStreamWaitEvent, (hipStream_t s, hipEvent_t e, unsigned f), wait_for_event(Call(__func__, s, e, f), s, e))
TWINS(hipStreamQuery, (hipStream_t s), ask_stream(Call(__func__, s), s))
TWINS(hipStreamSynchronize, (hipStream_t s), ask_stream(Call(__func__, s), s))
TWINS(hipStreamBeginCapture, (hipStream_t s, hipStreamCaptureMode m), begin_capture(Call(__func__, s, m), s))
TWINS(hipStreamEndCapture, (hipStream_t s, hipGraph_t *g), end_capture(Call(__func__, s, g), s, g))
TWINS(hipGraphLaunch, (hipGraphExec_t g, hipStream_t s), Call(__func__, g, s).enqueue(s, state().graphs.at(g).duration_ns))
/* clang-format on */

hipError_t hipEventRecordWithFlags(hipEvent_t event, hipStream_t stream, unsigned flags) {
    return record(Call(__func__, event, stream, flags), event, stream);
}

hipError_t hipStreamBeginCaptureToGraph(hipStream_t stream, hipGraph_t graph, const void *nodes, const void *edges,
                                        size_t count, hipStreamCaptureMode mode) {
    return begin_capture(Call(__func__, stream, graph, nodes, edges, count, mode), stream);
}
}
