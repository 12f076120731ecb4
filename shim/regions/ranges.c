#include "regions/ranges.h"

#include "core/pause.h"

enum { SLOTS = 4096, PROBES = 64 };

static struct range slots[SLOTS + PROBES];

static struct range *home_of(uint64_t key) { return &slots[(hash_mix(0, key) >> 32) % SLOTS]; }

struct range *range_take(uint64_t key) {
    for (struct range *range = home_of(key), *end = range + PROBES; range < end; range++)
        if (__atomic_compare_exchange_n(&range->key, &(uint64_t){0}, key, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
            return range;
    return NULL;
}

bool range_stop(uint64_t key, uint64_t now) {
    for (struct range *range = home_of(key), *end = range + PROBES; key && range < end; range++) {
        if (LOAD(range->key) != key || LOAD(range->end_ns)) continue;
        range->end_measured_ns = measured_ns(now);
        STORE(range->end_ns, now);
        return true;
    }
    return false;
}
