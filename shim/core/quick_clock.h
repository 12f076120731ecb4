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

uint64_t quick_clock_adjust(struct quick_clock *clock);

/* Never goes back, and never gives the same time twice. */
static inline uint64_t quick_ns(struct quick_clock *clock) {
    uint64_t ticks = quick_ticks() - clock->ticks;
    uint64_t now =
        ticks < clock->most_ticks ? clock->ns + (ticks * clock->ns_per_tick >> 32) : quick_clock_adjust(clock);
    return clock->last_ns = max_u64(now, clock->last_ns + 1);
}
