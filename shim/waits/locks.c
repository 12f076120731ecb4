/* Waiting for other threads. docs/usage.md lists these for users. */
#include <linux/futex.h>
#include <pthread.h>
#include <threads.h>

#include "waits/wrapper.h"

/* Most locks are free, and a try that gets one has nothing to record. Its other answers are the full call's too. */
#define BLOCKS_IF_BUSY(name, attempt, busy, may_try)                                                                   \
    WRAPS(name);                                                                                                       \
    GLIBC_WRAPPER(long, name, PLAIN_PARAMETERS) {                                                                      \
        int result = (may_try) ? attempt((void *)a) : (busy);                                                          \
        return result == (busy) ? INSIDE(name, PLAIN_CALL(name)) : result;                                             \
    }

/* glibc's trylock leaves a robust mutex taken when it finds that it is beyond recovery. */
static bool is_robust(long mutex) {
    enum { ROBUST_KIND = 16 };
    return ((const pthread_mutex_t *)mutex)->__data.__kind & ROBUST_KIND;
}

BLOCKS_IF_BUSY(pthread_mutex_lock, pthread_mutex_trylock, EBUSY, !is_robust(a))
BLOCKS_IF_BUSY(pthread_rwlock_rdlock, pthread_rwlock_tryrdlock, EBUSY, true)
BLOCKS_IF_BUSY(pthread_rwlock_wrlock, pthread_rwlock_trywrlock, EBUSY, true)
BLOCKS_IF_BUSY(mtx_lock, mtx_trylock, thrd_busy, true)

BLOCKS_VERSION(pthread_cond_wait, "GLIBC_2.3.2")
BLOCKS_VERSION(pthread_cond_timedwait, "GLIBC_2.3.2")

/* clang-format off */
BLOCKS(pthread_mutex_timedlock) BLOCKS(pthread_rwlock_timedrdlock) BLOCKS(pthread_rwlock_timedwrlock)
BLOCKS(pthread_barrier_wait) BLOCKS(pthread_join) BLOCKS(pthread_timedjoin_np) BLOCKS(sem_wait) BLOCKS(sem_timedwait)
BLOCKS(mtx_timedlock) BLOCKS(cnd_wait) BLOCKS(cnd_timedwait) BLOCKS(thrd_join)
BLOCKS(pthread_cond_clockwait) BLOCKS(pthread_mutex_clocklock) BLOCKS(sem_clockwait)
BLOCKS(pthread_rwlock_clockrdlock) BLOCKS(pthread_rwlock_clockwrlock) BLOCKS(pthread_clockjoin_np)

/* C++'s futures and atomics, Rust's locks and LLVM's OpenMP wait through this. */
WRAPS(syscall);
/* clang-format on */

typedef long system_call(long, long, long, long, long, long, long);

__attribute__((noinline)) static long wait_on_futex(PLAIN_PARAMETERS) {
    return INSIDE(syscall, ((system_call *)real_address(&real_syscall))(SYS_futex, a, b, c, d, e, f));
}

GLIBC_WRAPPER(long, syscall, long number, PLAIN_PARAMETERS) {
    int operation = (int)b & FUTEX_CMD_MASK;
    if (number == SYS_futex &&
        (operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET || operation == FUTEX_LOCK_PI))
        return wait_on_futex(a, b, c, d, e, f);
    return ((system_call *)real_address(&real_syscall))(number, a, b, c, d, e, f);
}
