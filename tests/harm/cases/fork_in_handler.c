/* Forks inside a timer's handler, on a signal stack, while it computes or waits; each child returns from the handler.
 * A profiler must not deadlock, and must carry on in the child from the middle of whatever was interrupted. */
#include "case.h"
#include <sys/time.h>

static volatile pid_t forked;

CASE_WORK uint64_t case_work(uint64_t value, long units) { return spin(value, units); }

static void on_alarm(int number, siginfo_t *info, void *context) { forked = fork(); }

int main(void) {
    uint64_t sum = 1;
    stack_t signal_stack = use_signal_stack(1 << 17), current;
    for (int round = 0; round < 12; round++) {
        forked = -1;
        handle(SIGALRM, on_alarm, round & 2 ? SA_ONSTACK : 0);
        CHECK(setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {0, 2000}}, NULL) == 0);
        while (forked < 0) {
            if (round & 1)
                usleep(10000);
            else
                case_work(1, 100);
        }
        sum = case_work(sum, 10000);
        CHECK(sigaltstack(NULL, &current) == 0 && current.ss_sp == signal_stack.ss_sp && current.ss_flags == 0);
        if (forked == 0) _exit(round);
        CHECK(wait_child(forked) == round);
    }
    return done(sum);
}
