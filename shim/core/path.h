/* Finds a claimed thread's context: its stack, with the frames that sources add. Everything here may run in a signal
 * handler, and a result of 0 means that there is no room. */
#pragma once

#include "core/thread.h"

/* Set, for good, by the first source that has frames to add. Until then their hooks cost nothing. */
extern bool paths_are_amended __attribute__((visibility("hidden")));

/* Differs whenever the frames that sources would add do. It only looks things up. */
uint64_t path_variant(struct thread *thread);

/* The context of a stack that is known, or 0. It only looks things up. */
static inline uint32_t path_recall(struct thread *thread, const struct registers *here, const void *call_site) {
    if (__builtin_expect(LOAD(paths_are_amended), 0)) thread->unwinder.recall.variant = path_variant(thread);
    return recall_find(&thread->unwinder.recall, here, (uintptr_t)call_site);
}

/* These two need signals blocked. The first is for what path_recall has just failed to find. */
uint32_t path_of_call(struct thread *thread, const struct registers *here, const void *call_site);
uint32_t path_of_interruption(struct thread *thread, const ucontext_t *registers);
