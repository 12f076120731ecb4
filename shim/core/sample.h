/* The signal that interrupts a thread for a sample, and the recording of one.
 * All but sample_signal_install may run in a signal handler. */
#pragma once

#include "core/thread.h"

/* glibc keeps this signal for itself, to make setuid reach every thread. It will not let the program handle, block or
 * wait for it, so every other signal stays the program's own and no call that deals with masks needs a wrapper.
 * We pass on the ones that glibc sends. */
enum { SAMPLE_SIGNAL = 33 };

void sample_signal_install(void);

/* Since 2.34, glibc installs its own handler when it starts its first thread. Call this after that may have happened.
 */
void sample_signal_reclaim(void);

/* From a source's on_signal: adds an amount to the interrupted call path, as one sample. */
void sample_charge(struct thread *thread, struct metric *metric, uint64_t amount);

/* Adds an amount that belongs to no call path to <unsampled>. Adding 0 early on makes sure that there is room later. */
void sample_charge_unsampled(struct thread *thread, struct metric *metric, uint64_t amount);
