/* Nests handlers on its signal stack, some raised one inside another and some pending all at once.
 * A profiler must keep their order, their stack and each one's local data, whether or not they ask for that stack. */
#include "case.h"

enum { LEVELS = 5 };
static stack_t signal_stack;
static volatile int raises_next;
static volatile uint64_t order;

CASE_WORK uint64_t case_work(uint64_t value) { return spin(value, 150); }

static void on_signal(int number, siginfo_t *info, void *context) {
    volatile int local[200];
    stack_t current;
    for (int i = 0; i < COUNT(local); i++) local[i] = number + i;
    CHECK(is_running_on(signal_stack) && info->si_signo == number);
    CHECK(sigaltstack(NULL, &current) == 0 && current.ss_flags == SS_ONSTACK && current.ss_sp == signal_stack.ss_sp);
    CHECK(sigaltstack(&signal_stack, NULL) == -1 && errno == EPERM);
    order = case_work(order + number);
    if (raises_next && number < SIGRTMIN + LEVELS - 1) CHECK(raise(number + 1) == 0);
    order = case_work(order - number);
    for (int i = 0; i < COUNT(local); i++) CHECK(local[i] == number + i);
}

int main(void) {
    sigset_t all;
    sigemptyset(&all);
    signal_stack = use_signal_stack(1 << 18);
    for (int level = 0; level < LEVELS; level++) {
        handle(SIGRTMIN + level, on_signal, level == 2 ? 0 : SA_ONSTACK);
        sigaddset(&all, SIGRTMIN + level);
    }
    for (int round = 0; round < 60; round++) {
        raises_next = 1;
        CHECK(raise(SIGRTMIN) == 0);
        raises_next = 0;
        CHECK(sigprocmask(SIG_BLOCK, &all, NULL) == 0);
        for (int level = 0; level < LEVELS; level++) CHECK(raise(SIGRTMIN + level) == 0);
        CHECK(sigprocmask(SIG_UNBLOCK, &all, NULL) == 0);
    }
    return done(order);
}
