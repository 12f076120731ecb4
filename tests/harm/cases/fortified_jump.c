/* Jumps out of a handler whose signal stack lies above the target, with the checked longjmp of _FORTIFY_SOURCE.
 * That aborts unless the kernel says that the thread is on a signal stack, which a profiler may have replaced. */
/* Flags: -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2 */
#include "case.h"
#include <setjmp.h>

static sigjmp_buf target;

CASE_WORK uint64_t case_work(uint64_t value) { return spin(value, 4000); }

static void on_signal(int number, siginfo_t *info, void *context) { siglongjmp(target, 1); }

static KEEP_FRAME void jump_back(void) {
    if (!sigsetjmp(target, 1)) CHECK(raise(SIGUSR1) == -2);
}

int main(void) {
    char signal_stack[1 << 16];
    uint64_t sum = 1;
    CHECK(sigaltstack(&(stack_t){signal_stack, 0, sizeof signal_stack}, NULL) == 0);
    handle(SIGUSR1, on_signal, SA_ONSTACK);
    for (int round = 0; round < 40; round++) {
        jump_back();
        sum = case_work(sum);
    }
    CHECK(sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL) == 0);
    return done(sum);
}
