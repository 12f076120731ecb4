/* A source of events, such as a timer. The core calls these hooks, any of which may be NULL, and knows no source. */
#pragma once

#include "core/libraries.h"
#include "core/thread.h"

struct source {
    /* The size of what it keeps for each thread, which starts zeroed. */
    size_t state_bytes;

    /* Returns whether the source was asked for. If not, it is left alone from then on. */
    bool (*configure)(char **environment);

    /* These run on the thread itself, with signals blocked. In a forked child the thread starts afresh, without having
     * been stopped. */
    void (*start_thread)(struct thread *thread, void *state);
    void (*stop_thread)(struct thread *thread, void *state);

    /* These record what has built up since the last event, because a thread or the process is about to end. They may
     * run on any thread, and in a signal handler. settle_process also runs when a program starts. */
    void (*settle_thread)(struct thread *thread, void *state);
    void (*settle_process)(struct thread *main_thread);

    /* Runs in the handler of SAMPLE_SIGNAL, which may have been sent for another source. The first is for what
     * belongs earlier in the trace than any sample. */
    void (*before_signal)(struct thread *thread, void *state, const siginfo_t *info);
    void (*on_signal)(struct thread *thread, void *state, const siginfo_t *info);

    /* What has built up since the last event belongs to the wrapped call that the thread is in, which it is leaving or
     * which another call is interrupting. Very short calls are passed over. Signals are blocked. */
    void (*settle_call)(struct thread *thread, void *state);

    /* For a source that adds frames to call paths, once it has set paths_are_amended (core/path.h). The first returns a
     * number that differs whenever its frames would; it only looks things up, on the program's stack. The second
     * changes `frames` and `count` in the thread's unwinder, with signals blocked. A graft must stay outermost. Sources
     * take their turns in the order of their folders' names. */
    uint64_t (*path_variant)(struct thread *thread, void *state);
    void (*amend_path)(struct thread *thread, void *state);

    /* Called for each thread just before an exec, and again with `false` if that fails, as many do. */
    void (*on_exec)(struct thread *thread, void *state, bool starting);

    /* A library has been loaded, and none of its code has run; or it is shown again, after another was unloaded. */
    void (*on_library)(const struct library *library);
    void (*after_libraries)(void); /* those that were loaded together have all been shown */

    /* The core's own. */
    bool active;
    size_t state_offset;
};

#define SOURCE(name) static struct source name __attribute__((section("sources"), used, aligned(8)))

extern struct source first_source[] __asm__("__start_sources") __attribute__((visibility("hidden")));
extern struct source sources_end[] __asm__("__stop_sources") __attribute__((visibility("hidden")));

#define FOR_SOURCES_WITH(hook, source)                                                                                 \
    for (struct source *source = first_source; (source) < sources_end; (source)++)                                     \
        if ((source)->active && (source)->hook)

static inline void *source_state(const struct source *source, struct thread *thread) {
    return (char *)thread - source->state_offset;
}
