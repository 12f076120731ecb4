/* Times an operation by an event before it and one after it, which the flush thread reads once they have passed. */
#include <pthread.h>
#include <stdlib.h>

#include "gpu/amd/amd.h"

enum {
    MOST_EVENTS = 1 << 18, /* of one device */
    /* HIP gives only the milliseconds between two events, in a float, which holds nanoseconds up to about 8 ms. */
    OLDEST_ANCHOR_NS = 4000000,
    LONG_IDLE_NS = NS_PER_SECOND,
};
enum { START, END };

/* The host's latest wait. What was launched into its stream before it began was over when it ended. */
struct wait {
    uint64_t stream, began_ns, ended_ns;
};

static struct device {
    bool is_described;
    pthread_mutex_t lock;
    void **spare_events;
    size_t spare_count, event_count;
    struct wait wait;
    /* These are under the lock for polls. */
    uint64_t reset_ns;
    struct timeline {
        void *anchor;       /* a recent event, from which others are measured */
        uint64_t anchor_ns; /* on a clock of the device's that starts anywhere */
        uint64_t busy_until_ns;
        struct gpu_clock clock;
    } timeline;
} devices[MOST_DEVICES];

static const struct gpu_core *flushing_core;

static void *take_event(const struct hip_call *call, int number) {
    struct device *device = &devices[number];
    pthread_mutex_lock(&device->lock);
    if (!device->spare_events) device->spare_events = calloc(MOST_EVENTS, sizeof(void *));
    void *event = device->spare_count ? device->spare_events[--device->spare_count] : NULL;
    bool may_create = !event && device->spare_events && device->event_count < MOST_EVENTS;
    device->event_count += may_create;
    pthread_mutex_unlock(&device->lock);
    if (!may_create) return event;

    if (switch_device(call->device, number)) {
        if (!OWN(hipEventCreate, &event)) event = NULL;
        switch_device(number, call->device);
    }
    pthread_mutex_lock(&device->lock);
    device->event_count -= !event;
    pthread_mutex_unlock(&device->lock);
    return event;
}

static void give_back(struct device *device, void *events[2]) {
    pthread_mutex_lock(&device->lock);
    for (int i = START; i <= END; i++) {
        if (events[i] && device->spare_count < MOST_EVENTS) device->spare_events[device->spare_count++] = events[i];
        events[i] = NULL;
    }
    pthread_mutex_unlock(&device->lock);
}

void cancel_timing(struct bracket *bracket) {
    if (bracket->watch.handles[START]) give_back(&devices[bracket->device], bracket->watch.handles);
}

static void give_up(struct hip_call *call, struct bracket *bracket) {
    cancel_timing(bracket);
    call->core->complain("HIP gave no events for some GPU operations, so they are counted but not timed");
}

void start_timing(struct hip_call *call, struct bracket *bracket) {
    void **events = bracket->watch.handles;
    if ((events[START] = take_event(call, bracket->device))) events[END] = take_event(call, bracket->device);
    bracket->watch.operation.start_ns = call->core->now_ns(); /* a lower bound, for now */
    if (!events[END] || !OWN(hipEventRecord, events[START], bracket->stream)) give_up(call, bracket);
}

void stop_timing(struct hip_call *call, struct bracket *bracket) {
    void *event = bracket->watch.handles[END];
    if (event && !OWN(hipEventRecord, event, bracket->stream)) give_up(call, bracket);
}

void note_wait(const struct hip_call *call, uint64_t stream) {
    if (call->bracket.state != STREAM_LIVE) return;
    struct device *device = &devices[call->bracket.device];
    pthread_mutex_lock(&device->lock);
    device->wait = (struct wait){stream, call->measured.launch.time_ns, call->own_since_ns};
    pthread_mutex_unlock(&device->lock);
}

static uint64_t known_over_ns(struct device *device, const struct gpu_watch *watch) {
    pthread_mutex_lock(&device->lock);
    struct wait wait = device->wait;
    pthread_mutex_unlock(&device->lock);
    bool is_awaited = wait.stream == EVERY_STREAM || wait.stream == watch->operation.stream.id;
    return is_awaited && watch->returned_ns < wait.began_ns ? wait.ended_ns : flushing_core->now_ns();
}

static bool measure(void *from, void *to, int64_t *ns) {
    float milliseconds;
    if (CALL(hipEventElapsedTime, &milliseconds, from, to) != HIP_OK) return false;
    *ns = (int64_t)((double)milliseconds * 1e6 + (milliseconds < 0 ? -0.5 : 0.5));
    return true;
}

/* The time of an event on the device's clock. The event may be swapped for the anchor, whose place it takes. */
static uint64_t device_time(struct timeline *timeline, void **event) {
    int64_t step_ns = 0;
    bool is_chained = timeline->anchor && measure(timeline->anchor, *event, &step_ns);
    uint64_t time_ns = timeline->anchor_ns + (uint64_t)step_ns;
    if (!is_chained) timeline->clock.is_set = false;
    if (!is_chained || step_ns > OLDEST_ANCHOR_NS) {
        void *older = timeline->anchor;
        timeline->anchor = *event;
        timeline->anchor_ns = time_ns;
        *event = older;
    }
    return time_ns;
}

static void set_times(struct device *device, struct gpu_watch *watch, uint64_t duration_ns) {
    struct timeline *timeline = &device->timeline;
    struct gpu_operation *operation = &watch->operation;
    uint64_t earliest_ns = operation->start_ns, start_ns = device_time(timeline, &watch->handles[START]);
    /* The clocks may have drifted apart, and an idle device passes an event at once, so that is the better guide. */
    if (earliest_ns > timeline->busy_until_ns + LONG_IDLE_NS) timeline->clock.is_set = false;
    gpu_clock_observe(&timeline->clock, start_ns, earliest_ns, known_over_ns(device, watch) - duration_ns);
    operation->start_ns = gpu_clock_to_host(&timeline->clock, start_ns);
    operation->end_ns = operation->start_ns + duration_ns;
    timeline->busy_until_ns = max_u64(timeline->busy_until_ns, operation->end_ns);
}

static bool poll_events(struct device *device, struct gpu_watch *watch) {
    if (watch->returned_ns < device->reset_ns) {
        watch->operation.start_ns = 0;
        return true;
    }
    hip_error state = is_any_capturing() ? HIP_NOT_READY : CALL(hipEventQuery, watch->handles[END]);
    if (state == HIP_NOT_READY) return false;
    int64_t duration_ns;
    if (state == HIP_OK && measure(watch->handles[START], watch->handles[END], &duration_ns) && duration_ns >= 0)
        set_times(device, watch, (uint64_t)duration_ns);
    else
        watch->operation.start_ns = 0;
    give_back(device, watch->handles);
    return true;
}

static bool finish(struct gpu_watch *watch) {
    /* For captures that began without passing a wrapper. */
    static THREAD_LOCAL bool is_relaxed;
    lock_polls();
    if (!is_relaxed && !is_any_capturing()) {
        CALL(hipThreadExchangeStreamCaptureMode, &(int){HIP_CAPTURE_RELAXED});
        is_relaxed = true;
    }
    bool is_over = poll_events(&devices[watch->operation.stream.device / HS_GPU_VENDOR_SLOTS], watch);
    unlock_polls();
    return is_over;
}

void submit_timing(struct hip_call *call, struct bracket *bracket) {
    struct gpu_watch *watch = &bracket->watch;
    bool *is_described = bracket->device < MOST_DEVICES ? &devices[bracket->device].is_described : NULL;
    if (is_described && !LOAD(*is_described) && !__atomic_exchange_n(is_described, true, __ATOMIC_ACQ_REL))
        describe_device(call->core, bracket->device);
    if (!watch->handles[START]) {
        watch->operation.start_ns = 0;
        call->core->record(watch->launch, &watch->operation);
        return;
    }
    if (!LOAD(flushing_core)) STORE(flushing_core, call->core);
    call->core->start(HS_GPU_AMD, NULL);
    watch->returned_ns = call->core->now_ns();
    watch->finish = finish;
    if (!call->core->watch(watch)) cancel_timing(bracket);
}

/* Events do not outlast a reset. Those of unfinished operations are left to it. */
void forget_device(const struct gpu_core *core, int number) {
    if (number >= MOST_DEVICES) return;
    struct device *device = &devices[number];
    core->flush(true);
    lock_polls();
    if (device->timeline.anchor) give_back(device, (void *[2]){device->timeline.anchor});
    device->timeline = (struct timeline){0};
    device->reset_ns = core->now_ns();
    pthread_mutex_lock(&device->lock);
    while (device->spare_count) OWN(hipEventDestroy, device->spare_events[--device->spare_count]);
    device->event_count = 0;
    pthread_mutex_unlock(&device->lock);
    unlock_polls();
}

static void forget_parents(void) {
    for (size_t i = 0; i < MOST_DEVICES; i++) devices[i] = (struct device){0};
}

__attribute__((constructor)) static void prepare_for_forks(void) { pthread_atfork(NULL, NULL, forget_parents); }
