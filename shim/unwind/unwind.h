/* Turns registers into a call path. All but unwind_init may run in a signal handler. */
#pragma once

#include "unwind/step.h"

/* A deeper path keeps its innermost and outermost frames, with <cut> between them. */
enum { INNER_FRAMES = 4096, OUTER_FRAMES = 256, MOST_FRAMES = INNER_FRAMES + 2 * OUTER_FRAMES + 2 };

/* One for each thread. */
struct unwinder {
    bool fold_recursion;
    bool is_main_stack;
    bool was_cut;
    frame last_function;
    size_t count;
    struct walk walk;
    frame frames[MOST_FRAMES]; /* innermost first */
};

void unwind_init(void);

/* These fill `frames` and `count`. A path that did not reach its root ends with <partial>; none is empty. */
void unwind_interrupted(struct unwinder *unwinder, const ucontext_t *context);
void unwind_caller(struct unwinder *unwinder);
