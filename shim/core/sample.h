/* Recording samples. Everything here may run in a signal handler. */
#pragma once

#include "core/sample_signal.h"
#include "core/thread.h"

/* The work of SAMPLE_SIGNAL's handler: lets each source look at the interrupted thread. */
void sample_take(const siginfo_t *info, const ucontext_t *registers);

/* These charge nothing while the measurement is paused. */

/* From a source's on_signal: adds an amount to the interrupted call path. For a sampled metric, that is one sample. */
void sample_charge(struct thread *thread, struct metric *metric, uint64_t amount);

/* Adds an amount that belongs to no call path to <unsampled>. Adding 0 early on makes sure that there is room later. */
void sample_charge_unsampled(struct thread *thread, struct metric *metric, uint64_t amount);

/* Adds to the trace, if one is being kept. */
void sample_trace(struct thread *thread, uint32_t context, uint64_t time_ns);

/* Where waiting outside the wrapped calls goes; 0 if there is no room. */
uint32_t sample_off_cpu_context(struct thread *thread);
