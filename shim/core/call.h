/* Keeps track of the wrapped call that a thread is in, and of its call path. The wrappers may be in another of the
 * shim's libraries. Everything here may run in a signal handler, and needs only a few hundred bytes of its stack. */
#pragma once

#include "core/frame.h"
#include "core/sys.h"

struct thread;

/* Lives in the wrapper's frame. */
struct call {
    uintptr_t seal;        /* shows that this has not been overwritten, after a jump out of the call */
    struct thread *thread; /* NULL if the call is not tracked */
    uint32_t epoch;
    /* The call that this one interrupted, from a signal handler or a callback. */
    uint32_t outer_context;
    const struct call *outer;
    uint64_t outer_start_ns;
};

/* `function` ends the call path, and `*code` is a place, at first 0, to keep its frame for next time. If `function`
 * is NULL, `*code` is a label that does so. */
EXPORT void hpcscope_call_enter(struct call *call, const void *function, frame *code, const void *call_site);
EXPORT void hpcscope_call_leave(struct call *call);

/* False if a handler has forked meanwhile. */
bool call_is_tracked(const struct call *call);

/* Whether the thread, whose stack now reaches `sp`, has got out of this call without leaving it. */
bool call_was_left(const struct thread *thread, const struct call *call, uintptr_t sp);

/* Cleans up after a longjmp, an exception or a cancellation that took the thread out of a call. Signals are blocked. */
void call_forget_if_left(struct thread *thread, uintptr_t sp);

/* The context of the code that called into the shim, on a claimed thread; 0 if there is no room. */
uint32_t call_context(struct thread *thread, const void *call_site);
