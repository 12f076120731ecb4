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
    bool claimed;
    int destructor_rounds;
    struct hs_thread *record;
    struct thread *previous, *next;
    struct thread_start start;
    struct signal_stack signal_stack;
    struct trace samples;
    struct {
        const ucontext_t *registers; /* NULL outside the sample signal's handler */
        uint64_t time_ns;
        uint32_t context; /* 0 until a source asks for it */
    } interruption;
    /* These two are large, and mostly never touched. */
    struct tree tree;
    struct unwinder unwinder;
};

/* NULL on a thread that is not measured. */
extern THREAD_LOCAL struct thread *current_thread;

/* Whoever records on a thread claims it first. This fails if the shim is already at work on it. */
static inline bool thread_claim(struct thread *thread) {
    return !__atomic_exchange_n(&thread->claimed, true, __ATOMIC_ACQUIRE);
}

static inline void thread_unclaim(struct thread *thread) { STORE(thread->claimed, false); }

/* Not for signal handlers: the life of threads, from the core's point of view. */
void threads_init(char **environment);
bool threads_start_main(void);
bool threads_restart_in_child(bool file_is_open);
struct thread *thread_create(struct thread_start start);
void thread_destroy(struct thread *thread);
void thread_begin(struct thread *thread);

/* Has every source settle every thread, and then the process. */
void threads_settle(void);
