/* The signal that interrupts a thread for a sample. */
#pragma once

#include "core/sys.h"

/* glibc keeps this signal for itself, to make setuid reach every thread. It will not let the program handle, block or
 * wait for it, so every other signal stays the program's own. We pass on the ones that glibc sends. */
enum { SAMPLE_SIGNAL = 33 };

/* For each new program and forked child, on its only thread. */
void sample_signal_install(void);

/* Since 2.34, glibc installs its own handler when it starts its first thread. Call this after that may have happened.
 * May run in a signal handler. */
void sample_signal_reclaim(void);

/* When the user's queue of signals is full, the kernel sends SIGIO in place of a perf event's signal, and that kills a
 * program that does not expect it. This installs the second function as a handler, to keep it from doing so. */
void sample_signal_catch_spills(void);
void sample_signal_spilled(int number, siginfo_t *info, void *registers);

/* Creates a timer on the calling thread's CPU clock, and returns its id or -errno. */
int cpu_timer_create(int signal_number, void *value);
