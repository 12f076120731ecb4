/* Hands a signal that arrived on our stack to the program's handler on the program's stack.
 *
 * The kernel's whole frame moves over, and the handler is jumped to. So nothing of ours is left beneath it: it may
 * return, jump out, throw or take a backtrace as it would alone. Everything here runs in a signal handler. */
#pragma once

#include <ucontext.h>

#include "core/sys.h"

/* What relay_signal pushes, just below the kernel's frame. The assembly in relay.c knows this layout. */
struct relay {
    signal_mask mask; /* to run the handler with */
    sighandler_t handler;
    long number;
    siginfo_t *info;
    ucontext_t *context;
#if defined(__aarch64__)
    uintptr_t frame_record, return_address, padding;
#endif
};

enum { RELAY_FRAME_ALIGNMENT = 64 };

/* Install this with SA_SIGINFO and every signal blocked. */
void relay_signal(int number, siginfo_t *info, void *context);

/* relay_signal calls this to fill in the mask and handler. It returns how far it has moved the frame, if at all. */
intptr_t relay_prepare(struct relay *relay);

/* False if other code called relay_signal, as a handler that it had found in place. */
bool relay_came_from_kernel(const struct relay *relay);

/* Copies everything from the relay up to `top`, and mends the copy's pointers into itself. */
void relay_move(struct relay *relay, const char *top, intptr_t distance);
