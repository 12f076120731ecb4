/* Each phase has a call path of a different shape, and burns a tenth of a second or more of CPU time. */
#include <pthread.h>
#include <time.h>

#define KEPT __attribute__((noipa))
#define INLINED static inline __attribute__((always_inline))

static volatile unsigned long sink;

KEPT static double cpu_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

INLINED void churn(void) {
    for (int step = 0; step < 1000000; step++) sink += step; /* the hot line */
}

KEPT static void burn(double seconds) {
    double end = cpu_seconds() + seconds;
    while (cpu_seconds() < end) churn();
}

KEPT static void heavy(void) {
    burn(0.3);
    sink++;
}

static void pong(int depth);

KEPT static void ping(int depth) {
    if (depth == 0)
        burn(0.1);
    else
        pong(depth);
    sink++;
}

KEPT static void pong(int depth) {
    ping(depth - 1);
    sink++;
}

KEPT static void descend(int depth) {
    if (depth == 0)
        burn(0.1);
    else
        descend(depth - 1);
    sink++;
}

KEPT static void *worker(void *unused) {
    burn(0.1);
    return unused;
}

int main(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, worker, NULL);
    pthread_join(thread, NULL);
    heavy();
    ping(3);
    descend(4);
    return 0;
}
