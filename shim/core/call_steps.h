/* The steps of hpcscope_call_enter and hpcscope_call_leave, for a source that has its own clock and calls by the
 * million. They are inline, since each frame of the shim's is one more to recognise. All may run in a signal handler.
 */
#pragma once

#include "core/call.h"
#include "core/path.h"
#include "core/pause.h"
#include "core/thread.h"

/* No thread gets to sleep and back in less. */
enum { SHORTEST_WAIT_NS = 2000 };

/* What is seldom needed, in call.c. An errand runs on the shim's stack, with signals blocked. */
void call_errand(struct thread *thread, void (*function)(void *), void *argument);
uint32_t call_unwind(struct thread *thread, const struct registers *here, const void *call_site);
uint32_t call_add_function(struct thread *thread, uint32_t caller, const void *function, frame *code);
void call_interrupt(struct call *call);
void call_settle_long(struct thread *thread, uint64_t now);

static inline uintptr_t call_seal(const struct call *call) { return ~(uintptr_t)call; }

static inline __attribute__((always_inline)) uint32_t call_context_here(struct thread *thread, const void *call_site) {
    struct registers here;
    machine_registers_here(&here);
    uint32_t context = path_recall(thread, &here, call_site);
    return context ? context : call_unwind(thread, &here, call_site);
}

/* Claims `call->thread`, unless the shim is at work on it already. */
static inline bool call_claim(struct call *call) {
    struct thread *thread = call->thread;
    call->seal = call_seal(call);
    if (thread->call || LOAD(thread->claim)) call_interrupt(call);
    return thread_claim_for(thread, (uintptr_t)call);
}

/* The call's context, on a claimed thread; 0 if there is no room. */
static inline __attribute__((always_inline)) uint32_t call_locate(struct thread *thread, const void *function,
                                                                  frame *code, const void *call_site) {
    uint32_t caller = call_context_here(thread, call_site);
    frame known = LOAD(*code);
    uint32_t context = known ? tree_find_child(&thread->tree, caller, known) : 0;
    return context || !caller ? context : call_add_function(thread, caller, function, code);
}

static inline void call_set(struct thread *thread, const struct call *call, uint32_t context, uint64_t start_ns,
                            uint64_t now) {
    struct hs_thread *record = thread->record;
    thread->call = call;
    STORE(record->call_context, 0);
    record->call_start_ns = start_ns;
    if (!context) return;
    record->call_charged_ns = measured_ns(now);
    STORE(record->call_context, context);
}

/* This needs the claim, and call_end must not have it. */
static inline void call_begin(struct call *call, uint32_t context, uint64_t now) {
    struct thread *thread = call->thread;
    call->outer = thread->call;
    call->outer_context = thread->record->call_context;
    call->outer_start_ns = thread->record->call_start_ns;
    call_set(thread, call, context, now, now);
}

static inline void call_end(struct call *call, uint64_t now) {
    struct thread *thread = call->thread;
    struct hs_thread *record = thread->record;
    if (now - record->call_start_ns >= SHORTEST_WAIT_NS) call_settle_long(thread, now);
    if (record->call_context) {
        record->last_context = record->call_context;
        record->last_ns = now;
    }
    call_set(thread, call->outer, call->outer_context, call->outer_start_ns, now);
}
