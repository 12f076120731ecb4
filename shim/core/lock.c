#include "core/lock.h"

#include <linux/futex.h>

enum { FREE, HELD, AWAITED };
enum { PATIENCE_SECONDS = 2 };

bool mutex_acquire(mutex *state) {
    uint32_t expected = FREE;
    if (__atomic_compare_exchange_n(state, &expected, HELD, false, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED)) return true;
    while (__atomic_exchange_n(state, AWAITED, __ATOMIC_ACQUIRE) != FREE) {
        struct timespec patience = {PATIENCE_SECONDS, 0};
        if (SYS(futex, state, FUTEX_WAIT_PRIVATE, AWAITED, &patience) == -ETIMEDOUT) return false;
    }
    return true;
}

void mutex_release(mutex *state) {
    if (__atomic_exchange_n(state, FREE, __ATOMIC_RELEASE) == AWAITED) SYS(futex, state, FUTEX_WAKE_PRIVATE, 1);
}

bool lock_acquire(struct lock *lock) {
    signal_mask mask = signals_block_all();
    if (!mutex_acquire(&lock->state)) {
        signals_restore(mask);
        return false;
    }
    lock->holder_mask = mask;
    return true;
}

void lock_release(struct lock *lock) {
    signal_mask mask = lock->holder_mask;
    mutex_release(&lock->state);
    signals_restore(mask);
}
