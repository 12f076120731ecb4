/* gaps DEPTH SECONDS HERTZ [bare]: spins reading the clock at the bottom of a chain of distinct functions, and prints
 * the median microseconds of the interruptions. It expects HERTZ a second of them, and takes that many of the longest.
 * With "bare", it interrupts itself with a timer whose handler does nothing. */
#include "chain.h"

#include <signal.h>

enum { MOST_GAPS = 100000 };

static double seconds, gaps[MOST_GAPS];
static size_t count;

FRAME static void watch_clock(void) {
    double last = seconds_on(CLOCK_MONOTONIC), end = last + seconds;
    while (last < end && count < MOST_GAPS) {
        double now = seconds_on(CLOCK_MONOTONIC);
        if (now - last > 2e-6) gaps[count++] = now - last;
        last = now;
    }
}

static void do_nothing(int number) { (void)number; }

static int longest_first(const void *left, const void *right) {
    return (*(const double *)left < *(const double *)right) - (*(const double *)left > *(const double *)right);
}

int main(int argc, char **argv) {
    if (argc < 4) return 2;
    seconds = atof(argv[2]);
    double hertz = atof(argv[3]);
    if (argc > 4) {
        timer_t timer;
        struct timespec period = {0, (long)(1e9 / hertz)};
        signal(SIGRTMIN, do_nothing);
        timer_create(CLOCK_THREAD_CPUTIME_ID, &(struct sigevent){.sigev_signo = SIGRTMIN}, &timer);
        timer_settime(timer, 0, &(struct itimerspec){period, period}, NULL);
    }
    enum { OTHER_FRAMES = 7 }; /* from _start to main, and the spinning itself */
    descend(atoi(argv[1]) - OTHER_FRAMES, watch_clock);
    qsort(gaps, count, sizeof *gaps, longest_first);
    printf("%f\n", gaps[(size_t)(seconds * hertz / 2)] * 1e6);
}
