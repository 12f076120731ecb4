/* now_ns at less than half the cost, for calls that come by the million. It reads the processor's counter, and goes
 * back to the real clock so often that a counter which drifts, or differs between cores, cannot lead it far astray.
 * Each thread has its own, which its signal handlers must leave alone. */
#pragma once

#include "core/sys.h"

/* Starts zeroed. */
struct quick_clock {
    uint64_t ticks, ns;   /* at the last look at the real clock */
    uint64_t most_ticks;  /* until the next one */
    uint64_t ns_per_tick; /* times 2^32 */
    uint64_t last_ns;
    uint64_t base_ticks, base_ns; /* where the rate is measured from */
};

static inline uint64_t quick_ticks(void) {
#if defined(__x86_64__)
    return __builtin_ia32_rdtsc();
#else
    uint64_t ticks;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
#endif
}

struct clock_pair {
    uint64_t ns, other;
    uint64_t spread_ns; /* how long the reading took; `ns` is its middle */
};

/* Reads now_ns and another clock at one instant. A cold cache or an interruption would set processes' times apart by
 * more than a message takes, so a slow reading is repeated. */
static inline struct clock_pair clock_pair_read(uint64_t (*read_other)(void), int attempts) {
    enum { USUAL_SPREAD_NS = 150 };
    struct clock_pair best = {.spread_ns = UINT64_MAX};
    while (attempts-- && best.spread_ns > USUAL_SPREAD_NS) {
        uint64_t before = now_ns(), other = read_other(), after = now_ns();
        if (after - before < best.spread_ns) best = (struct clock_pair){(before + after) / 2, other, after - before};
    }
    return best;
}

uint64_t quick_clock_adjust(struct quick_clock *clock);

/* Never goes back, and never gives the same time twice. */
static inline uint64_t quick_ns(struct quick_clock *clock) {
    uint64_t ticks = quick_ticks() - clock->ticks;
    uint64_t now =
        ticks < clock->most_ticks ? clock->ns + (ticks * clock->ns_per_tick >> 32) : quick_clock_adjust(clock);
    return clock->last_ns = max_u64(now, clock->last_ns + 1);
}
