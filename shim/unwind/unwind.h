/* Turns registers into a call path. All but unwind_init may run in a signal handler. */
#pragma once

#include "unwind/recall.h"
#include "unwind/step.h"

/* A deeper path keeps its innermost and outermost frames, with <cut> between them. */
enum { INNER_FRAMES = 4096, OUTER_FRAMES = 256, MOST_FRAMES = INNER_FRAMES + 2 * OUTER_FRAMES + 2 };

/* One for each thread. */
struct unwinder {
    bool fold_recursion;
    bool is_main_stack;

    /* For a thread that works on another's behalf. If `recall.graft` is not 0, that context takes the place of the
     * `root_frames` that the thread starts with, of which `root` is the outermost. */
    frame root;
    size_t root_frames;
    /* If not 0, this context is the result whatever the stack holds. */
    uint32_t stand_in;

    /* The result is `count` frames: at most one under `known_context`, or if that is 0, the whole path. That is never
     * empty, and ends with <partial> if it did not reach its root. */
    uint32_t known_context;
    size_t count;
    /* If not 0, unwind_remember would like the context that so many of the outermost frames lead to. */
    size_t memorable_count;

    bool was_cut;
    frame last_function;
    struct known_stack memorable, *memorable_home;
    struct walk walk;
    frame frames[MOST_FRAMES]; /* innermost first */
    /* Each frame's own, as the walk left them: they do not follow later changes to `frames`. */
    uintptr_t stack_pointers[MOST_FRAMES];
    struct recall recall;
};

void unwind_init(void);

/* Without `may_recall`, the result is the whole path, and is not remembered. */
void unwind_interrupted(struct unwinder *unwinder, const ucontext_t *context, bool may_recall);

/* From machine_registers_here in a function that has not returned. recall_find will know the stack afterwards, by the
 * same registers and `call_site`. */
void unwind_call(struct unwinder *unwinder, const struct registers *here, const void *call_site);

/* Takes all the frames that the thread has now to be its root. `here` is as for unwind_call. */
void unwind_learn_root(struct unwinder *unwinder, const struct registers *here);

/* For a source that builds the path anew: it adds each frame, and trims the result. */
void unwind_add_frame(struct unwinder *unwinder, frame code);
void unwind_trim(struct unwinder *unwinder);
frame unwind_cut_frame(void);

bool unwind_is_partial(const struct unwinder *unwinder);

void unwind_remember(struct unwinder *unwinder, uint32_t context);
