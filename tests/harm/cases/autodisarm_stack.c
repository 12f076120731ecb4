/* Switches out of a handler on a self-disarming signal stack and back, as preemptive coroutines do.
 * A profiler must not write over the suspended handler's frame. */
#include "case.h"
#include <ucontext.h>

#define AUTODISARM (1U << 31)

static ucontext_t scheduler, task;
static stack_t signal_stack;
static volatile uint64_t sum = 1;

CASE_WORK uint64_t case_work(uint64_t value) { return spin(value, 5000); }

static void preempt(int number, siginfo_t *info, void *context) {
    volatile int local[500];
    for (int i = 0; i < COUNT(local); i++) local[i] = i;
    CHECK(is_running_on(signal_stack) && swapcontext(&task, &scheduler) == 0);
    for (int i = 0; i < COUNT(local); i++) CHECK(local[i] == i);
}

static void run_task(void) {
    for (;;) {
        sum = case_work(sum);
        raise(SIGUSR1);
    }
}

int main(void) {
    signal_stack = (stack_t){guarded_stack(1 << 17), (int)AUTODISARM, 1 << 17};
    CHECK(sigaltstack(&signal_stack, NULL) == 0 && getcontext(&task) == 0);
    handle(SIGUSR1, preempt, SA_ONSTACK);
    task.uc_stack = (stack_t){guarded_stack(1 << 17), 0, 1 << 17};
    makecontext(&task, run_task, 0);
    for (int round = 0; round < 20; round++) {
        stack_t current;
        CHECK(swapcontext(&scheduler, &task) == 0);
        CHECK(sigaltstack(NULL, &current) == 0 && current.ss_flags == SS_DISABLE);
        sum = case_work(sum);
    }
    return done(sum);
}
