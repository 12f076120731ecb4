/* A perf event that sends SAMPLE_SIGNAL to the thread that opened it, each time that it has counted a period. It counts
 * in user mode only: a signal from inside the kernel would cut calls short. Its mapped ring keeps it alive, so it holds
 * a descriptor only while it is being opened. Everything here may run in a signal handler. */
#pragma once

#include <linux/perf_event.h>

#include "core/sys.h"

struct overflow_kind {
    uint64_t type, config, config1, config2;
    uint64_t period, frequency; /* one of them is 0 */
};

struct overflow_event {
    const volatile struct perf_event_mmap_page *ring; /* NULL unless it is open */
    uint64_t head;
    uint64_t count, enabled_ns, running_ns; /* as last taken */
};

/* Returns 0 or an errno. */
int overflow_open(struct overflow_event *event, const struct overflow_kind *kind);
void overflow_close(struct overflow_event *event);

/* What was counted up to the latest overflow and has not been taken yet, scaled up for the time that the counter was
 * lent to other events. 0 if it has not overflowed. */
uint64_t overflow_take(struct overflow_event *event);

/* The same for what a software event has counted since, as of the last time that its thread slept. */
uint64_t overflow_take_rest(struct overflow_event *event);
