/* One thread calls exit while others compute, sleep and start more threads; its exit handler works and joins.
 * A profiler must not hang, crash the remaining threads, or change the status. */
#include "case.h"

CASE_WORK void *case_work(void *units) { return (void *)spin(1, (long)units); }

static void *computes(void *unused) {
    for (;;) case_work((void *)1000);
}

static void *starts_threads(void *unused) {
    for (;;) {
        join_thread(start_thread(case_work, 100));
        usleep(500);
    }
}

static void at_exit(void) { done(join_thread(start_thread(case_work, 40000))); }

static void *exits(void *unused) {
    case_work((void *)80000);
    exit(7);
}

int main(void) {
    atexit(at_exit);
    start_thread(computes, 0);
    start_thread(starts_threads, 0);
    join_thread(start_thread(exits, 0));
    return 1;
}
