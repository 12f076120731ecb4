/* Runs POSIX timers on four clocks, on both ends of the real-time signals, and reads them back.
 * A profiler must not take their signals, send its own to their handler, or reach an old version of these calls. */
#include "case.h"

static const clockid_t clocks[] = {CLOCK_MONOTONIC, CLOCK_REALTIME, CLOCK_PROCESS_CPUTIME_ID, CLOCK_THREAD_CPUTIME_ID};
static volatile int expiries[COUNT(clocks)];

CASE_WORK uint64_t case_work(uint64_t value) { return spin(value, 1000); }

static void on_expiry(int number, siginfo_t *info, void *context) {
    CHECK(info->si_code == SI_TIMER && (unsigned)info->si_value.sival_int < COUNT(clocks));
    expiries[info->si_value.sival_int]++;
}

int main(void) {
    timer_t timers[COUNT(clocks)];
    memset(timers, 0xff, sizeof timers); /* the old timer_create fills only half of one */
    for (int i = 0; i < COUNT(clocks); i++) {
        int number = i % 2 ? SIGRTMIN + i / 2 : SIGRTMAX - i / 2;
        handle(number, on_expiry, SA_RESTART);
        struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = number, .sigev_value.sival_int = i};
        CHECK(timer_create(clocks[i], &event, &timers[i]) == 0);
        CHECK(timer_settime(timers[i], 0, &(struct itimerspec){{0, 5000000}, {0, 5000000}}, NULL) == 0);
    }
    for (int i = 0; i < COUNT(clocks); i++)
        while (expiries[i] < 30) case_work(1);
    for (int i = 0; i < COUNT(clocks); i++) {
        struct itimerspec left;
        CHECK(timer_gettime(timers[i], &left) == 0 && left.it_interval.tv_nsec == 5000000);
        CHECK(timer_delete(timers[i]) == 0);
    }
    printf("real-time signals %d to %d\n", SIGRTMIN, SIGRTMAX);
    return done(case_work(1));
}
