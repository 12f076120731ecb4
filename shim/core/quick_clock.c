#include "core/quick_clock.h"

enum { SHORTEST_BASE_NS = 1000000, LONGEST_BASE_NS = NS_PER_SECOND, TRUSTED_NS = 200000, LONGEST_READING_NS = 2000 };
enum { ATTEMPTS = 2 };

uint64_t quick_clock_adjust(struct quick_clock *clock) {
    struct clock_pair pair = clock_pair_read(quick_ticks, ATTEMPTS);
    uint64_t now = pair.ns, ticks = pair.other;
    clock->most_ticks = 0;
    if (pair.spread_ns > LONGEST_READING_NS) return now_ns(); /* it was interrupted */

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
