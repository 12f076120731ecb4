#include "core/lock.h"

#include <linux/futex.h>

enum { FREE, HELD, AWAITED };
enum { PATIENCE_SECONDS = 2 };

bool lock_acquire(struct lock *lock) {
    signal_mask mask = signals_block_all();
    uint32_t expected = FREE;
    if (!__atomic_compare_exchange_n(&lock->state, &expected, HELD, false, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED)) {
        while (__atomic_exchange_n(&lock->state, AWAITED, __ATOMIC_ACQUIRE) != FREE) {
            struct timespec patience = {PATIENCE_SECONDS, 0};
            if (SYS(futex, &lock->state, FUTEX_WAIT_PRIVATE, AWAITED, &patience) == -ETIMEDOUT) {
                signals_restore(mask);
                return false;
            }
        }
    }
    lock->holder_mask = mask;
    return true;
}

void lock_release(struct lock *lock) {
    signal_mask mask = lock->holder_mask;
    if (__atomic_exchange_n(&lock->state, FREE, __ATOMIC_RELEASE) == AWAITED)
        SYS(futex, &lock->state, FUTEX_WAKE_PRIVATE, 1);
    signals_restore(mask);
}
