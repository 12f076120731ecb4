/* What OpenMP's threads do, whichever runtime they belong to. A thread opens regions one inside another, and may
 * beneath them all be a worker in one that another thread opened. Each function is about the calling thread, and does
 * nothing if that is not measured. Only member_settle may run in a signal handler. */
#pragma once

#include "core/call_steps.h"
#include "core/quick_clock.h"
#include "core/thread.h"

enum wait_kind {
    NOT_WAITING,
    AT_BARRIER,
    AT_CLOSING_BARRIER, /* a worker stays there until its next region, for all that either runtime tells us */
    FOR_TASKS,          /* or for anything else that not the whole team waits for */
};

/* Fits the word that LLVM's runtime keeps for each task. */
struct wait {
    enum wait_kind kind;
    uint32_t context; /* its <omp idle> */
};

/* One execution of a parallel construct. It lasts until the last of its workers has learnt when it ended. */
struct region {
    /* For libgomp, which is given this struct in place of the body's data and may read the first word of that. */
    void *first_word, *data;
    void (*body)(void *);

    uint32_t users;
    uint32_t site, context; /* of the code that opened it, and of the body's function under that */
    uint64_t number;        /* 0 without a trace */
    uint64_t start_ns, end_ns, end_measured_ns;
    const struct member *opener;
    /* What the opener goes back to. */
    struct region *outer;
    struct wait outer_wait;
    uint32_t outer_barriers;
} __attribute__((aligned(64)));

/* A thread's part in all this. */
struct member {
    struct region *region; /* the innermost */
    struct wait wait;
    uint32_t barriers;           /* that it has entered in the region */
    uint32_t unrecorded_regions; /* that it has opened inside that */
    uint64_t now, measured_ns;   /* its time is accounted for up to here */
    uint32_t steps;
    struct call call; /* a wait is one, so that REALTIME charges a sleep to it */
    struct quick_clock clock;
    struct trace events;
};

struct member *member_of(struct thread *thread);

/* Call this before the others. Returns false if there is no memory. */
bool regions_init(void);

/* `body` may be NULL. Returns NULL if the region is not recorded; either way, region_close must follow. */
struct region *region_open(const void *body, const void *call_site);
void region_close(void);

/* The thread starts on its share of a region, which may be NULL. */
void region_enter(struct region *region);

void wait_begin(enum wait_kind kind, const void *call_site);
void wait_end(void);

/* Around a task, which may or may not interrupt a wait. */
struct wait wait_suspend(void);
void wait_resume(struct wait wait);

/* Records the time that has built up on a claimed thread. */
void member_settle(struct thread *thread, void *member);
void member_stop(struct thread *thread, void *member);
