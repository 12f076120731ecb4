/* Changes its ids while threads compute and wait, which glibc does by signalling each of them.
 * A profiler must pass on every such signal. For root the ids really change, and root's files go out of reach. */
#include "case.h"
#include <semaphore.h>
#include <sys/syscall.h>

enum { NOBODY = 65534 };
static sem_t finished;
static volatile int stop;

CASE_WORK uint64_t case_work(uint64_t value, long units) { return spin(value, units); }

static void *computes(void *unused) {
    while (!stop) case_work(1, 100);
    return (void *)syscall(SYS_geteuid);
}

static void *waits(void *unused) {
    CHECK(sem_wait(&finished) == 0);
    return (void *)syscall(SYS_geteuid);
}

int main(void) {
    uid_t own = geteuid(), other = own == 0 && seteuid(NOBODY) == 0 ? NOBODY : own;
    uint64_t sum = 1;
    CHECK(seteuid(own) == 0 && sem_init(&finished, 0, 0) == 0);
    pthread_t threads[] = {start_thread(computes, 0), start_thread(waits, 0), start_thread(waits, 0)};
    for (int round = 0; round < 30; round++) {
        CHECK(seteuid(other) == 0);
        sum = case_work(sum, 1500);
        CHECK(seteuid(own) == 0 && setgid(getgid()) == 0);
        sum = case_work(sum, 1500);
    }
    CHECK(setuid(other) == 0);
    sum = case_work(sum, 30000);
    stop = 1;
    CHECK(sem_post(&finished) == 0 && sem_post(&finished) == 0);
    for (int i = 0; i < COUNT(threads); i++) CHECK(join_thread(threads[i]) == other);
    return done(sum);
}
