#include "core/quick_clock.h"

enum { SHORTEST_BASE_NS = 1000000, LONGEST_BASE_NS = NS_PER_SECOND, TRUSTED_NS = 200000, LONGEST_READING_NS = 2000 };

uint64_t quick_clock_adjust(struct quick_clock *clock) {
    uint64_t before = now_ns(), ticks = quick_ticks(), after = now_ns(), now = (before + after) / 2;
    clock->most_ticks = 0;
    if (after - before > LONGEST_READING_NS) return after; /* it was interrupted */

    if (!clock->base_ticks) clock->base_ns = now, clock->base_ticks = ticks;
    uint64_t base_ns = now - clock->base_ns;
    if (base_ns >= SHORTEST_BASE_NS && base_ns < (uint64_t)1 << 32 && ticks > clock->base_ticks)
        clock->ns_per_tick = (base_ns << 32) / (ticks - clock->base_ticks);
    if (base_ns > LONGEST_BASE_NS) clock->base_ns = now, clock->base_ticks = ticks;
    clock->ns = now;
    clock->ticks = ticks;
    if (clock->ns_per_tick) clock->most_ticks = ((uint64_t)TRUSTED_NS << 32) / clock->ns_per_tick;
    return now;
}
