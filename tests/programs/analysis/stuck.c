/* Hangs until its input ends: one thread spins, three wait for a condition, and the main one reads. */
#include <pthread.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#define KEPT __attribute__((noipa))

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
static volatile unsigned long sink;

KEPT static void *await_work(void *unused) {
    pthread_mutex_lock(&mutex);
    for (;;) pthread_cond_wait(&never, &mutex); /* the wait */
    return unused;
}

KEPT static void *spin(void *unused) {
    for (;;) sink++;
    return unused;
}

KEPT static void prepare(void) {
    struct timespec now = {0};
    while (!now.tv_sec && now.tv_nsec < 100000000) {
        for (int step = 0; step < 1000000; step++) sink++;
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    }
}

KEPT static int await_input(void) {
    char byte;
    return read(STDIN_FILENO, &byte, 1) < 0; /* the read */
}

int main(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, spin, NULL);
    for (int waiter = 0; waiter < 3; waiter++) pthread_create(&thread, NULL, await_work, NULL);
    prepare();
    puts("ready");
    fflush(stdout);
    return await_input() ? 1 : 0;
}
