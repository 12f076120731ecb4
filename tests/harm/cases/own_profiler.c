/* Profiles itself with SIGPROF and SIGVTALRM, as gprof and gperftools do.
 * A profiler must leave it those timers, and its handlers must see its own code being interrupted. */
#include "case.h"
#include <sys/time.h>
#include <ucontext.h>

extern const char work_start[] __asm__("__start_work"), work_end[] __asm__("__stop_work");
static volatile int ticks[NSIG], ticks_in_work[NSIG];

__attribute__((section("work"))) CASE_WORK uint64_t case_work(uint64_t value) { return spin(value, 1000); }

static void on_tick(int number, siginfo_t *info, void *context) {
    const char *interrupted = (const char *)PROGRAM_COUNTER(context);
    ticks[number]++;
    ticks_in_work[number] += interrupted >= work_start && interrupted < work_end;
}

static void profile(int timer, int number) {
    struct itimerval before, every = {{0, 1000}, {0, 1000}};
    struct sigaction action;
    CHECK(sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_DFL);
    handle(number, on_tick, SA_RESTART);
    CHECK(setitimer(timer, &every, &before) == 0 && !timerisset(&before.it_value));
    while (ticks[number] < 30) case_work(1);
    CHECK(setitimer(timer, &(struct itimerval){0}, &before) == 0 && before.it_interval.tv_usec == 1000);
    CHECK(ticks_in_work[number] >= 20);
}

int main(void) {
    profile(ITIMER_PROF, SIGPROF);
    profile(ITIMER_VIRTUAL, SIGVTALRM);
    return done(case_work(1));
}
