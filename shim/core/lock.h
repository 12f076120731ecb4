/* Locks whose waiters give up in the end, in case the holder hangs on a file system. */
#pragma once

#include "core/sys.h"

/* Not for signal handlers. Starts as 0. */
typedef uint32_t mutex;

bool mutex_acquire(mutex *state);
void mutex_release(mutex *state);

/* A signal handler may take this one. Its holder has every signal blocked and runs only the shim's code, so it cannot
 * be the interrupted thread. */
struct lock {
    mutex state;
    signal_mask holder_mask;
};

bool lock_acquire(struct lock *lock);
void lock_release(struct lock *lock);
