/* What a thread knows about the instrumented functions that it is in. Everything here may run in a signal handler.
 *
 * The hooks do not claim the thread, which would cost too much and hide them from samples. They set `busy_at`, and
 * leave the thread's tree to errands. Memory is moved only in errands, under the claim. */
#pragma once

#include "core/quick_clock.h"
#include "core/thread.h"

/* What the hook at a function's entry was told. */
struct arrival {
    uintptr_t function, call_site;
    uintptr_t pc, sp, fp;
};

/* Where visits are recorded. */
struct destination {
    struct hs_value *account; /* never NULL: it counts visits, and totals their exclusive time */
    uint32_t context;         /* 0 if there was no room */
    bool is_deepest;          /* its callees go under <cut> */
};

/* A visit that has not ended. Those of inlined functions share their host's frame. */
struct activation {
    uintptr_t function, call_site, pc, sp;
    uintptr_t cfa; /* the upper end of its frame */
    uint64_t seed; /* the same for visits whose callees have the same call paths */
    struct destination destination;
};

enum { SHORTCUT_BITS = 11, MOST_CHECKS = 11 };

/* A return address, by its distance from the stack pointer and its lower half. */
struct stack_check {
    uint32_t offset, word;
};

/* An entry as it was the last time. `checks` are the frames between it and the visit around it, which most lack. */
struct shortcut {
    uint64_t key, seed;
    struct destination destination;
    uint32_t frame_bytes, check_count;
    struct stack_check checks[MOST_CHECKS];
};

struct calls {
    struct shortcut shortcuts[(1 << SHORTCUT_BITS) + 1];
    struct thread *thread;
    uintptr_t busy_at; /* the stack pointer of the hook that is at work, or 0 */

    /* `open[0]` stands for none. */
    struct activation *open, *top, *last;

    struct {
        struct known_route {
            uint64_t key; /* 0 if the slot is free */
            struct destination destination;
        } * slots;
        size_t count, used;
        uint32_t generation; /* of the modules */
    } routes;
    struct hs_value no_account;

    struct quick_clock clock;
    uint64_t measured_ns; /* time is accounted for up to here */
    /* While the pause state stays the same, and until `steady_until_ns`, the measured clock stands or lags by this. */
    uint64_t pause_state, steady_until_ns, lag_ns;
    bool is_measuring, is_tracing;

    struct trace trace;
    size_t traced_depth;
    /* What the last write to the trace was to achieve, in case a handler jumped out of it. */
    uint32_t intended_used;
    size_t intended_depth;
};

static inline size_t calls_depth(const struct calls *self) { return (size_t)(self->top - self->open); }

/* Whether a frame is over, for all that can be told from the stack pointer. A handler or a coroutine on another stack
 * leaves the thread's own frames alone. */
static inline bool frame_is_gone(const struct calls *self, uintptr_t cfa, uintptr_t sp) {
    const struct stack *stack = &self->thread->unwinder.walk.stack;
    bool frame_is_own = stack_holds(stack, cfa - 1), sp_is_own = stack_holds(stack, sp);
    return frame_is_own == sp_is_own ? cfa <= sp : sp_is_own;
}

/* NULL until the thread's first visit. */
extern THREAD_LOCAL struct calls *own_calls;

/* Sets `own_calls`, unless this thread is not to count them or there is no memory. */
void calls_first_use(void);
