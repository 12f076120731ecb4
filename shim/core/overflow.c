#include "core/overflow.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "core/sample.h"

struct overflow_record {
    struct perf_event_header header;
    uint64_t count, enabled_ns, running_ns;
};

static size_t ring_bytes(void) { return 2 * page_bytes; }

static long attach(long descriptor) {
    struct f_owner_ex owner = {F_OWNER_TID, (pid_t)SYS(gettid)};
    long result = SYS(fcntl, descriptor, F_SETOWN_EX, &owner);
    if (!result) result = SYS(fcntl, descriptor, F_SETSIG, SAMPLE_SIGNAL);
    if (!result) result = SYS(fcntl, descriptor, F_SETFL, O_ASYNC);
    /* A read-only ring overwrites its oldest records, and only the newest matters. */
    return result ? result : SYS(mmap, NULL, ring_bytes(), PROT_READ, MAP_SHARED, descriptor, 0);
}

int overflow_open(struct overflow_event *event, const struct overflow_kind *kind) {
    struct perf_event_attr attributes = {
        .type = (uint32_t)kind->type,
        .size = PERF_ATTR_SIZE_VER1,
        .config = kind->config,
        .config1 = kind->config1,
        .config2 = kind->config2,
        .sample_period = kind->period + kind->frequency,
        .freq = kind->frequency != 0,
        .sample_type = PERF_SAMPLE_READ,
        .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
        .disabled = 1,
        .exclude_kernel = 1,
        .exclude_hv = 1,
    };
    *event = (struct overflow_event){0};
    long descriptor = SYS(perf_event_open, &attributes, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
    if (descriptor < 0) return (int)-descriptor;
    long ring = attach(descriptor);
    if (!sys_failed(ring)) {
        event->ring = (const void *)ring;
        SYS(ioctl, descriptor, PERF_EVENT_IOC_ENABLE, 0);
    }
    SYS(close, descriptor);
    return event->ring ? 0 : (int)-ring;
}

void overflow_close(struct overflow_event *event) {
    if (event->ring) SYS(munmap, event->ring, ring_bytes());
    event->ring = NULL;
}

static uint64_t take_until(struct overflow_event *event, uint64_t count, uint64_t enabled_ns, uint64_t running_ns) {
    if (count <= event->count) return 0;
    uint64_t counted = count - event->count;
    uint64_t enabled = enabled_ns - event->enabled_ns, running = running_ns - event->running_ns;
    event->count = count;
    event->enabled_ns = enabled_ns;
    event->running_ns = running_ns;
    return running && enabled > running ? (uint64_t)((double)counted * (double)enabled / (double)running) : counted;
}

uint64_t overflow_take(struct overflow_event *event) {
    if (!event->ring) return 0;
    uint64_t head = LOAD(event->ring->data_head), taken = event->head;
    event->head = head;
    /* The only other records, about throttling, have the same size. */
    for (int skipped = 0; head > taken && skipped < 4; skipped++) {
        head -= sizeof(struct overflow_record);
        const volatile struct overflow_record *record =
            (const void *)((uintptr_t)event->ring + page_bytes + head % page_bytes);
        if (record->header.type == PERF_RECORD_SAMPLE)
            return take_until(event, record->count, record->enabled_ns, record->running_ns);
    }
    return 0;
}

uint64_t overflow_take_rest(struct overflow_event *event) {
    uint64_t counted = overflow_take(event);
    /* With an index, the count is in a hardware register. */
    if (!event->ring || event->ring->index || event->ring->offset < 0) return counted;
    return counted + take_until(event, (uint64_t)event->ring->offset, event->enabled_ns, event->running_ns);
}
