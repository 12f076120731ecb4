/* Times out of blocking calls by siglongjmp at a high rate, from stacks of varying depth, and then computes.
 * A profiler's wrappers never return; it must not go on believing that the thread waits, or use their dead frames. */
#include "case.h"
#include <poll.h>
#include <semaphore.h>
#include <setjmp.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <sys/time.h>

static sigjmp_buf timeout;
static int silent[2];
static sem_t never;

CASE_WORK uint64_t case_work(uint64_t value, long units) {
    volatile char overwrites_dead_frames[4096];
    for (int i = 0; i < COUNT(overwrites_dead_frames); i++) overwrites_dead_frames[i] = -1;
    return spin(value, units);
}

static void on_alarm(int number, siginfo_t *info, void *context) { siglongjmp(timeout, 1); }

static KEEP_FRAME long block(int kind, int depth) {
    char byte;
    if (depth) return block(kind, depth - 1);
    switch (kind) {
    case 0: return read(silent[0], &byte, 1);
    case 1: return poll(NULL, 0, -1);
    case 2: return select(0, NULL, NULL, NULL, NULL);
    case 3: return sleep(100);
    case 4: return pause();
    case 5: return sem_wait(&never);
    default: return syscall(SYS_read, silent[0], &byte, 1);
    }
}

static void time_out(int round) {
    if (sigsetjmp(timeout, 1)) return;
    /* The shortest delays land on the way into the call. */
    CHECK(setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {0, 1 + round % 60}}, NULL) == 0);
    CHECK(block(round % 7, round % 11) == -2);
}

int main(void) {
    uint64_t sum = 1;
    CHECK(pipe(silent) == 0 && sem_init(&never, 0, 0) == 0);
    handle(SIGALRM, on_alarm, 0);
    for (int round = 0; round < 1000; round++) {
        time_out(round);
        sum = case_work(sum, 100);
    }
    return done(case_work(sum, 100000));
}
