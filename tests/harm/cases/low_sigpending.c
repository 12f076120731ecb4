/* Allows itself no queued signals, then computes, faults pages in and starts a thread.
 * A profiler gets no more timers, and the kernel turns an I/O signal that it cannot queue into a deadly SIGIO. */
#include "case.h"
#include <sys/resource.h>

CASE_WORK void *case_work(void *units) {
    enum { BYTES = 8 << 20 };
    CHECK(munmap(memset(guarded_stack(BYTES), 1, BYTES), BYTES) == 0);
    return (void *)spin(1, (long)units);
}

int main(void) {
    uint64_t sum = (uintptr_t)case_work((void *)100000);
    CHECK(setrlimit(RLIMIT_SIGPENDING, &(struct rlimit){0, 0}) == 0);
    CHECK(sigqueue(getpid(), SIGRTMIN, (union sigval){0}) == -1 && errno == EAGAIN);
    sum += join_thread(start_thread(case_work, 20000));
    return done(sum + (uintptr_t)case_work((void *)60000));
}
