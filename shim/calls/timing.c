#include "calls/timing.h"

#include "core/call_steps.h"
#include "core/settings.h"

static void advance_errand(void *argument) {
    struct calls *self = argument;
    trace_advance(&self->trace, HS_BLOCK_VISITS, self->thread->index, 2 * sizeof(uint32_t), self->trace.last_time);
    self->intended_used = 0;
    self->intended_depth = self->traced_depth;
}

static bool make_fit(struct calls *self, uint64_t now) {
    if (!self->trace.stream.block) self->trace.last_time = now;
    while (!timing_fits(self, now)) {
        if (block_room(self->trace.stream.block) >= 2 * sizeof(uint32_t)) {
            *(uint32_t *)block_end(self->trace.stream.block) = HS_LONGEST_VISIT_STEP;
            timing_commit(self, 1, self->traced_depth, self->trace.last_time + HS_LONGEST_VISIT_STEP);
            continue;
        }
        /* Once a trace has stopped, it has for good, and errands would only slow the program down. */
        if (!self->thread->record->dropped_trace_records) call_errand(self->thread, advance_errand, self);
        if (block_room(self->trace.stream.block) < 2 * sizeof(uint32_t)) return false;
    }
    return true;
}

void timing_trace_up_to(struct calls *self, size_t depth, uint64_t now) {
    now = max_u64(now, self->trace.last_time);
    while (self->traced_depth != depth) {
        bool is_entry = self->traced_depth < depth;
        if (!make_fit(self, now)) {
            self->thread->record->dropped_trace_records++;
            self->traced_depth = depth;
        } else if (is_entry) {
            timing_trace_entry(self, now);
        } else {
            timing_trace_exit(self, now);
        }
    }
}

/* The trace has the open visits only while measuring. The measured clock tells when that began or ended. */
void timing_change_pace(struct calls *self, uint64_t now) {
    self->steady_until_ns = 0;
    self->pause_state = LOAD(store_header->pause_state);
    uint64_t measured = measured_ns(now), passed = max_u64(measured, self->measured_ns) - self->measured_ns;
    bool goes_on = is_measuring(now);
    uint64_t end_ns = self->is_measuring ? min_u64(measured + self->lag_ns, now) : now;
    timing_charge(self, measured);
    if (settings.trace && !self->is_measuring && (goes_on || passed))
        timing_trace_up_to(self, calls_depth(self), now - passed);
    if (settings.trace && !goes_on) timing_trace_up_to(self, 0, end_ns);
    self->is_measuring = goes_on;
    self->is_tracing = goes_on && settings.trace;
    self->lag_ns = now - measured;
    uint64_t start = store_header->window_start_ns, end = store_header->window_end_ns;
    STORE(self->steady_until_ns, now < start ? start : now < end ? end : UINT64_MAX);
}

void timing_repair(struct calls *self) {
    struct hs_block *block = self->trace.stream.block;
    if (block) {
        if (block->used == self->intended_used) self->traced_depth = self->intended_depth;
        self->trace.last_time = block->base;
        for (const uint32_t *word = (const uint32_t *)(block + 1); word < (const uint32_t *)block_end(block); word++)
            if (!(*word & HS_VISIT_ENTRY)) self->trace.last_time += *word & HS_LONGEST_VISIT_STEP;
    }
    self->clock.most_ticks = 0;
    if (self->is_tracing) timing_trace_up_to(self, calls_depth(self), quick_ns(&self->clock));
}
