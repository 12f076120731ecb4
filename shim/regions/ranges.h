/* Ranges that one thread starts and any may stop, known by a key that is not 0. The one that stops a range only leaves
 * the time here. Everything here may run in a signal handler. */
#pragma once

#include "core/sys.h"

struct range {
    uint64_t key;    /* 0 if the slot is free */
    uint64_t end_ns; /* 0 until it is stopped */
    uint64_t end_measured_ns;
};

/* NULL if there is no room. */
struct range *range_take(uint64_t key);

static inline void range_release(struct range *range) {
    range->end_ns = 0;
    STORE(range->key, 0);
}

/* Returns false if no such range is running. */
bool range_stop(uint64_t key, uint64_t now);
