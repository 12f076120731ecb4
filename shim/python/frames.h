/* Follows a thread's Python frames. Everything here may run in a signal handler. */
#pragma once

#include "core/frame.h"
#include "python/reader.h"

enum { MOST_PYTHON_FRAMES = 1 << 16 };

struct python_stack {
    size_t count;
    bool is_cut; /* it goes on beyond these */
    struct python_frame {
        frame code;
        uintptr_t mark;           /* an address in the native frame that runs it; 0 if that is not known */
    } frames[MOST_PYTHON_FRAMES]; /* innermost first */
};

/* Differs whenever the frames do. It reads only the frames themselves, and needs next to no stack. */
uint64_t frames_hash(struct reader *reader, uintptr_t thread_state);

/* Returns false, and no frames, if the interpreter is halfway through linking one. */
bool frames_read(struct reader *reader, uintptr_t thread_state, struct python_stack *stack);
