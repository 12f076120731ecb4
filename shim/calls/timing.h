/* Ends and begins visits, accounts for their time, and traces them. The caller is the hook that is at work, or has
 * interrupted none. Everything here may run in a signal handler. */
#pragma once

#include "calls/state.h"

/* What is seldom needed, in timing.c. */
void timing_change_pace(struct calls *self, uint64_t now);
void timing_trace_up_to(struct calls *self, size_t depth, uint64_t now);

/* After a handler has jumped out of a hook. */
void timing_repair(struct calls *self);

/* Another thread may do this much, if it has claimed this one. */
static inline void timing_charge(struct calls *self, uint64_t measured) {
    uint64_t before = self->measured_ns;
    if (measured <= before) return;
    self->measured_ns = measured;
    self->top->destination.account->total += measured - before;
}

/* Gives the time up to now to the innermost visit, and returns now. */
static inline uint64_t timing_advance(struct calls *self) {
    uint64_t now = quick_ns(&self->clock);
    if (__builtin_expect(LOAD(store_header->pause_state) != self->pause_state || now >= self->steady_until_ns, 0))
        timing_change_pace(self, now);
    else if (self->is_measuring)
        timing_charge(self, now - self->lag_ns);
    return now;
}

/* Publishes the words that were written at the end of the trace. */
static inline void timing_commit(struct calls *self, size_t words, size_t depth, uint64_t time) {
    struct hs_block *block = self->trace.stream.block;
    uint32_t used = block->used + (uint32_t)(words * sizeof(uint32_t));
    STORE(self->intended_used, used);
    STORE(self->intended_depth, depth);
    STORE(block->used, used);
    STORE(self->traced_depth, depth);
    self->trace.last_time = time;
}

static inline bool timing_fits(const struct calls *self, uint64_t now) {
    return block_room(self->trace.stream.block) >= 2 * sizeof(uint32_t) &&
           now - self->trace.last_time <= HS_LONGEST_VISIT_STEP;
}

/* These two need timing_fits. */
static inline void timing_trace_entry(struct calls *self, uint64_t now) {
    uint32_t *words = block_end(self->trace.stream.block);
    words[0] = (uint32_t)(now - self->trace.last_time);
    words[1] = HS_VISIT_ENTRY | self->open[self->traced_depth + 1].destination.context;
    timing_commit(self, 2, self->traced_depth + 1, now);
}

static inline void timing_trace_exit(struct calls *self, uint64_t now) {
    *(uint32_t *)block_end(self->trace.stream.block) = HS_VISIT_EXIT | (uint32_t)(now - self->trace.last_time);
    timing_commit(self, 1, self->traced_depth - 1, now);
}

/* Begins the visit that has been filled in above the top. */
static inline __attribute__((always_inline)) void timing_begin(struct calls *self) {
    uint64_t now = timing_advance(self);
    struct activation *top = self->top + 1;
    top->destination.account->count += self->is_measuring;
    STORE(self->top, top);
    if (!self->is_tracing) return;
    if (timing_fits(self, now))
        timing_trace_entry(self, now);
    else
        timing_trace_up_to(self, calls_depth(self), now);
}

/* Ends the visits inside `outer`, of which there is at least one. */
static inline __attribute__((always_inline)) void timing_end(struct calls *self, struct activation *outer) {
    uint64_t now = timing_advance(self);
    bool is_one = outer + 1 == self->top;
    STORE(self->top, outer);
    if (!self->is_tracing) return;
    if (is_one && timing_fits(self, now))
        timing_trace_exit(self, now);
    else
        timing_trace_up_to(self, calls_depth(self), now);
}
