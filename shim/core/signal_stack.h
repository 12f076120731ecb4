/* Samples are taken on a stack of our own, so they need no room on the program's. The kernel knows one signal stack a
 * thread, and that is ours; the program's sigaltstack is kept here, and its handlers are moved over to it.
 * Everything here may run in a signal handler. */
#pragma once

#include "core/sys.h"

/* Samples need a tenth of this. The rest is for handlers that ask for a signal stack without providing one. */
enum { SIGNAL_STACK_BYTES = 256 * 1024 };

struct signal_stack {
    char *memory;
    bool installed;
    stack_t programs; /* what the program has set, and gets to see */
};

/* These act on the calling thread, whose signals must be blocked. */
void signal_stack_install(struct signal_stack *stack);

/* Returns false if the thread is running on it. */
bool signal_stack_remove(struct signal_stack *stack);
