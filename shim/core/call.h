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

/* The steps of those two, for a source that has its own clock. call_locate claims `call->thread` and returns the call's
 * context, or else clears that field. call_begin needs the claim, and call_end must not have it. */
uint32_t call_locate(struct call *call, const void *function, frame *code, const void *call_site);
void call_begin(struct call *call, uint32_t context, uint64_t now);
void call_end(struct call *call, uint64_t now);

/* In place of call_locate, for a source that knows the context: lets the call hold a claim, and be begun. */
void call_seal(struct call *call);

/* False if a handler has forked meanwhile. */
bool call_is_tracked(const struct call *call);

/* Given addresses in two wrappers' frames: whether the outer one is still there, and was not left by an exception. */
bool call_is_inside(const void *outer, const void *inner);

/* Cleans up after a longjmp, an exception or a cancellation that took the thread out of a call. Signals are blocked. */
void call_forget_if_left(struct thread *thread, uintptr_t sp);

/* The context of the code that called into the shim, on a claimed thread; 0 if there is no room. */
uint32_t call_context(struct thread *thread, const void *call_site);
