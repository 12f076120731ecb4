/* Samples are taken on a stack of our own, so they need no room on the program's. The kernel knows one signal stack a
 * thread, and that is ours; the program's sigaltstack is kept here, and its handlers are moved over to it.
 * Everything here may run in a signal handler. */
#pragma once

#include "core/sys.h"

/* Samples need a tenth of this. The rest is for handlers that cannot be moved off it. */
enum { SIGNAL_STACK_BYTES = 256 * 1024 };

struct signal_stack {
    char *memory;
    bool installed;
    bool is_retired;  /* in a forked child: its thread's state is the parent's, and nothing is to be added to it */
    stack_t programs; /* what the program has set, and gets to see */
    /* The last call that waited with a mask of its own, as sigsuspend does. */
    uintptr_t waiting_frame, waiting_mask;
};

/* All act on the calling thread. For the first two, its signals must be blocked. */
void signal_stack_install(struct signal_stack *stack);

/* Returns false if the thread is running on it. */
bool signal_stack_remove(struct signal_stack *stack);

/* Calls a function on this stack with signals blocked, as if it were our handler. The program's own may be tiny.
 * Does nothing if the stack is retired. */
void signal_stack_run(struct signal_stack *stack, void (*function)(void *), void *argument);
