/* Leaves its timer's handler by siglongjmp and longjmp thousands of times a second, on and off a signal stack.
 * A profiler must not be left halfway through a sample, or change the mask that each jump leaves behind. */
#include "case.h"
#include <setjmp.h>
#include <sys/time.h>

static sigjmp_buf with_mask;
static jmp_buf without_mask;
static volatile int jumps;

CASE_WORK uint64_t case_work(uint64_t value, long units) { return spin(value, units); }

static void on_alarm(int number, siginfo_t *info, void *context) {
    if (++jumps % 2) siglongjmp(with_mask, 1);
    longjmp(without_mask, 1);
}

static void work_until_jump(void) {
    if (sigsetjmp(with_mask, 1)) return;
    if (setjmp(without_mask)) return;
    change_mask(SIG_UNBLOCK, SIGALRM);
    for (;;) case_work(1, 1000);
}

int main(void) {
    use_signal_stack(1 << 16);
    change_mask(SIG_BLOCK, SIGALRM);
    CHECK(setitimer(ITIMER_REAL, &(struct itimerval){{0, 170}, {0, 170}}, NULL) == 0);
    for (int round = 0; round < 1200; round++) {
        handle(SIGALRM, on_alarm, round & 2 ? SA_ONSTACK : 0);
        work_until_jump();
        CHECK(jumps == round + 1 && is_blocked(SIGALRM) && !is_blocked(SIGUSR1));
    }
    return done(case_work(1, 30000));
}
