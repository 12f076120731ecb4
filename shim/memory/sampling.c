#include "memory/sampling.h"

/* A block of so many mean gaps is missed less than once in 10^13 times, and so stands only for itself. */
enum { SURE_GAPS = 30 };

typedef unsigned __int128 wide;

static uint64_t draws;

void sampling_seed(uint64_t seed) { draws = hash_mix(hash_mix(0, seed), 0); }

static uint64_t draw(void) { return hash_mix(hash_mix(hash_mix(0, FETCH_ADD(draws, 0x9e3779b97f4a7c15)), 0), 0); }

/* Von Neumann's exponential: a fraction is accepted if the falling run that it starts has an odd length, and each
 * rejection adds a whole. */
static uint64_t draw_gap(uint64_t mean) {
    for (uint64_t wholes = 0;; wholes++) {
        uint64_t fraction = draw();
        bool is_odd = true;
        for (uint64_t last = fraction, next; (next = draw()) < last; last = next) is_odd = !is_odd;
        if (is_odd) return wholes * mean + (uint64_t)((wide)fraction * mean >> 64);
    }
}

static uint64_t divide_at_random(uint64_t dividend, uint64_t divisor) {
    return dividend / divisor + ((uint64_t)((wide)draw() * divisor >> 64) < dividend % divisor);
}

bool sampling_weigh(struct heap_sampler *sampler, uint64_t mean_gap, uint64_t bytes, struct heap_block *block) {
    uint64_t gap = sampler->has_gap ? sampler->gap : draw_gap(mean_gap);
    sampler->has_gap = true;
    sampler->gap = gap > bytes ? gap - bytes - 1 : draw_gap(mean_gap);
    if (gap > bytes) return false;
    if (bytes / SURE_GAPS >= mean_gap) return true;
    /* The byte that was hit stands for the mean distance between hits, which whole bytes make half a byte longer. The
     * rest of the block is not searched for more, so it stands for itself. */
    uint64_t weight = mean_gap + (draw() >> 63) + (bytes - gap);
    uint64_t calls = divide_at_random(weight, bytes + 1);
    block->calls = min_u64(calls, UINT32_MAX);
    block->bytes = weight - calls;
    return true;
}
