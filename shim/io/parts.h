/* What the parts of -e IO share. Everything here may run in a signal handler. */
#pragma once

#include "core/quick_clock.h"
#include "core/source.h"
#include "io/call.h"

#define INLINE static inline __attribute__((always_inline))

/* Calls of one kind and size. */
struct io_work {
    struct label *path;
    enum hs_io_kind kind;
    uint32_t size_bits;
    uint64_t calls, bytes;
    uint64_t start_ns, total_ns;
};

enum { OPEN_RUNS = 16, MOST_DEFERRED = 16 };

struct io_thread {
    struct quick_clock clock;
    struct stream sums;
    struct trace trace;
    int32_t calls_until_timing; /* of the wrapper itself */
    bool follows_streams;
    uint32_t next_run, deferred_count;
    const struct hs_io_sum *run_sums[OPEN_RUNS]; /* NULL for a free one */
    struct hs_io_call runs[OPEN_RUNS];
    struct io_work deferred[MOST_DEFERRED];
};

/* Where a stream's buffer stood after its last wrapped call. */
struct stream_mark {
    const FILE *stream; /* NULL during a call */
    const char *buffer, *read_end, *write_at;
    uint32_t unread;
    uint32_t context;
};

struct descriptor {
    struct label *path; /* NULL until it is named */
    uint64_t check;     /* the file's identity mixed with `path`, so that no lock is needed */
    uint64_t follower;  /* the only thread that has used its stream */
    uint64_t pushed_back;
    struct stream_mark mark;
};

static inline uint32_t size_bits(uint64_t bytes) { return bytes ? 64 - (uint32_t)__builtin_clzll(bytes) : 0; }

/* A child of vfork or clone may share the thread's memory. */
static inline bool is_on_own_thread(void) { return !current_thread || SYS(gettid) == current_thread->tid; }

/* For what changes a structure or needs room: the program's handlers may never come back, and its stack may be tiny. */
static inline void io_errand(void (*function)(void *), void *argument) {
    if (!current_thread)
        function(argument);
    else if (is_on_own_thread())
        signal_stack_run(&current_thread->signal_stack, function, argument);
}

/* names.c */
enum { DESCRIPTORS_IN_A_PAGE = 256, DESCRIPTOR_PAGES = 4096 };
extern struct descriptor *descriptor_pages[DESCRIPTOR_PAGES] __attribute__((visibility("hidden")));

/* NULL if nothing is known of it yet. */
static inline struct descriptor *descriptor_numbered(int number) {
    size_t index = (unsigned)number / DESCRIPTORS_IN_A_PAGE;
    struct descriptor *page = index < DESCRIPTOR_PAGES ? LOAD(descriptor_pages[index]) : NULL;
    return page ? page + (unsigned)number % DESCRIPTORS_IN_A_PAGE : NULL;
}

/* NULL if there is no room. */
struct descriptor *descriptor_add(int number);

/* Asks the kernel what the descriptor stands for now. Never NULL. */
struct label *descriptor_path(int number);

/* streams.c. The first two go around a call on a stream. The third needs the thread claimed. */
void stream_enter(struct io_call *call, struct io_thread *state);
long stream_leave(struct io_call *call, long outcome); /* returns the bytes that count */
void streams_settle(struct thread *thread, struct io_thread *state, bool lets_go);
void record_inlined(struct thread *thread, struct io_thread *state, struct label *path, struct inlined_bytes inlined);

/* sums.c. All but record_later need the thread claimed. */
void record_work(struct thread *thread, struct io_thread *state, uint32_t context, const struct io_work *work);
void record_later(struct io_thread *state, const struct io_work *work);
void record_deferred(struct thread *thread, struct io_thread *state);
void close_runs(struct thread *thread, struct io_thread *state);

/* call.c */
bool io_is_measuring(void);
