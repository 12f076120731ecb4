/* Entry points that are handed out at run time, since a process may have any number of copies of a runtime, and of
 * functions that tasks run. A stub notes which function it stands for and jumps to its wrapper, leaving the arguments
 * and the return address as they are. Nothing here may run in a signal handler. */
#pragma once

#include "core/sys.h"

struct stub {
    void *wrapper, *original;
};

extern THREAD_LOCAL const struct stub *entered_stub;

/* The same address each time; NULL if all are taken. */
void *stub_for(void *original, void *wrapper);

bool is_stub(const void *address);

/* A wrapper must ask for this before it calls anything. */
static inline void *stub_original(void) { return entered_stub->original; }

/* Two wrappers for any function, even a variadic one: they store that argument and jump to the original. */
void note_first_argument(void), note_third_argument(void);
extern THREAD_LOCAL void *noted_argument;
