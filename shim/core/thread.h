/* The measured threads. What is not marked otherwise may run in a signal handler. */
#pragma once

#include "core/signal_stack.h"
#include "core/trace.h"
#include "core/tree.h"

/* What a new thread is to run. */
struct thread_start {
    void *(*routine)(void *);
    void *argument;
    size_t stack_bytes;
};

struct thread {
    uint32_t index;
    int32_t tid;
    uintptr_t claim;         /* 0, CLAIM_UNINTERRUPTIBLE, or the address of the struct call that holds it */
    const struct call *call; /* the wrapped call that it is in */
    uint64_t call_lead_ns;   /* of the wall clock over its CPU clock, when a call was last settled */
    int destructor_rounds;
    struct hs_thread *record;
    struct thread *previous, *next;
    struct thread_start start;
    struct signal_stack signal_stack;
    struct trace samples, calls;
    struct {
        const ucontext_t *registers; /* NULL outside the sample signal's handler */
        uint64_t time_ns, cpu_ns;
        bool is_recorded; /* not until a source asks for it */
        uint32_t context;
    } interruption;
    /* These two are large, and mostly never touched. */
    struct tree tree;
    struct unwinder unwinder;
};

/* NULL on a thread that is not measured. */
extern THREAD_LOCAL struct thread *current_thread;
/* Set on those of thread_spawn_unmeasured, and by set_own_work. */
extern THREAD_LOCAL bool thread_is_shims;

enum { CLAIM_UNINTERRUPTIBLE = 1 };

/* Whoever records on a thread claims it first. This fails if the shim is already at work on it. */
static inline bool thread_claim_for(struct thread *thread, uintptr_t holder) {
    uintptr_t nobody = 0;
    return __atomic_compare_exchange_n(&thread->claim, &nobody, holder, false, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED);
}

/* For code that has signals blocked. */
static inline bool thread_claim(struct thread *thread) { return thread_claim_for(thread, CLAIM_UNINTERRUPTIBLE); }

static inline void thread_unclaim(struct thread *thread) { STORE(thread->claim, 0); }

/* Adds to one of a claimed thread's traces, or counts the loss. */
#define THREAD_TRACE(thread, trace, kind, fields)                                                                      \
    ((thread)->record->dropped_trace_records += !trace_append(trace, kind, (thread)->index, &(fields), sizeof(fields)))

/* The kernel's id for the thread's CPU clock, as pthread_getcpuclockid makes it. Other processes cannot read it. */
static inline clockid_t thread_cpu_clock(const struct thread *thread) {
    return (clockid_t)(~(uint32_t)thread->tid << 3 | 6);
}

/* Not for signal handlers: the life of threads, from the core's point of view. */
void threads_init(char **environment);
bool threads_start_main(void);
bool threads_restart_in_child(bool file_is_open);
struct thread *thread_create(struct thread_start start);
void thread_destroy(struct thread *thread);
void thread_begin(struct thread *thread);

/* Starts a thread of the shim's own, with the program's signals blocked. Returns an errno, or 0. */
int thread_spawn_unmeasured(void *(*routine)(void *));

/* Has every source settle every thread, and then the process. */
void threads_settle(void);

/* Ends all recording, for good. */
void threads_freeze(void);

void threads_on_exec(bool starting);
