/* Waits in many ways, and prints for each the function that it happens in and the wall-clock seconds that it took. */
#include "work.h"

#include <linux/futex.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

enum { WAIT_US = 100000 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static int channel[2];

static void start(void *(*body)(void *)) {
    pthread_t thread;
    pthread_create(&thread, NULL, body, NULL);
    pthread_detach(thread);
}

static struct timespec deadline(void) {
    double then = seconds_on(CLOCK_REALTIME) + WAIT_US * 1e-6;
    return (struct timespec){(time_t)then, (long)((then - (double)(time_t)then) * 1e9)};
}

static void *write_later(void *unused) {
    usleep(WAIT_US);
    return write(channel[1], "42\n", 3) == 3 ? unused : channel;
}

static void *read_later(void *unused) {
    static char all[1 << 20];
    usleep(WAIT_US);
    while (read(channel[0], all, sizeof all) > 0) continue;
    return unused;
}

static void *hold_mutex(void *unused) {
    pthread_mutex_lock(&mutex);
    if (write(channel[1], "", 1) == 1) usleep(WAIT_US);
    pthread_mutex_unlock(&mutex);
    return unused;
}

FRAME static void sleeps(void) { usleep(WAIT_US); }

FRAME static void naps(void) {
    for (int i = 0; i < 500; i++) usleep(100);
}

FRAME static void polls(void) { poll(NULL, 0, WAIT_US / 1000); }

FRAME static void reads(void) {
    char text[3];
    start(write_later);
    if (read(channel[0], text, sizeof text) != sizeof text) exit(1);
}

FRAME static void scans(void) {
    int number = 0;
    start(write_later);
    if (fscanf(fdopen(channel[0], "r"), "%d", &number) != 1 || number != 42) exit(1);
}

FRAME static void locks(void) {
    char byte;
    start(hold_mutex);
    if (read(channel[0], &byte, 1) == 1) pthread_mutex_lock(&mutex);
}

FRAME static void awaits_condition(void) {
    pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
    struct timespec end = deadline();
    pthread_cond_timedwait(&condition, &mutex, &end);
}

FRAME static void awaits_futex(void) {
    int word = 0;
    syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, &(struct timespec){0, WAIT_US * 1000L});
}

FRAME static void awaits_child(void) {
    if (system("exec sleep 0.1")) exit(1);
}

static sigjmp_buf timed_out;

static void on_alarm(int number) { siglongjmp(timed_out, number); }

FRAME static void jumps_out(void) {
    signal(SIGALRM, on_alarm);
    if (sigsetjmp(timed_out, 1)) return;
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {0, WAIT_US}}, NULL);
    for (;;) pause();
}

FRAME static void prints(void) {
    FILE *stream = fdopen(channel[1], "w");
    start(read_later);
    for (int i = 0; i < 200; i++) fprintf(stream, "%1000.1f\n", i * 0.5);
}

FRAME static void computes(void) { burn(0.2); }

/* No wrapper sees this one. */
FRAME static void sleeps_directly(void) { syscall(SYS_nanosleep, &(struct timespec){0, WAIT_US * 1000L}, NULL); }

#define TIMED(function)                                                                                                \
    do {                                                                                                               \
        double began = seconds_on(CLOCK_MONOTONIC);                                                                    \
        function();                                                                                                    \
        printf(#function " %f\n", seconds_on(CLOCK_MONOTONIC) - began);                                                \
    } while (0)

int main(void) {
    double start_of_main = seconds_on(CLOCK_MONOTONIC);
    if (pipe(channel)) return 1;
    TIMED(sleeps);
    TIMED(naps);
    TIMED(polls);
    TIMED(reads);
    TIMED(scans);
    TIMED(locks);
    TIMED(awaits_condition);
    TIMED(awaits_futex);
    TIMED(awaits_child);
    TIMED(jumps_out);
    TIMED(computes);
    TIMED(sleeps_directly);
    TIMED(prints);
    printf("main %f\n", seconds_on(CLOCK_MONOTONIC) - start_of_main);
}
