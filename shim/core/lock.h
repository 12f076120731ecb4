/* A lock that a signal handler may take. Its holder has every signal blocked and runs only the shim's code, so it
 * cannot be the interrupted thread. A waiter still gives up in the end, in case the holder hangs on a file system. */
#pragma once

#include "core/sys.h"

struct lock {
    uint32_t state;
    signal_mask holder_mask;
};

bool lock_acquire(struct lock *lock);
void lock_release(struct lock *lock);
