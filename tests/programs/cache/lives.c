/* Sweeps of 256 KiB, which is 4,096 lines, in threads, children and parts of a run. The argument says which. */
#include <hpcscope.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { COUNT = 32768 };
#define KEPT __attribute__((noinline, noclone))

static _Alignas(256) double arrays[3][COUNT];
static volatile double sink;

#define SWEEP(name, array, step)                                                                                       \
    KEPT void *name(void *unused) {                                                                                    \
        for (long i = 0; i < COUNT; i += step) sink = ((volatile double *)arrays[array])[i];                           \
        return unused;                                                                                                 \
    }
SWEEP(before, 0, 1)
SWEEP(inside, 1, 8)
SWEEP(after, 2, 1)

/* Its arguments fill the registers and go on to the stack. */
KEPT double chosen(long a, long b, long c, long d, long e, long f, long g, long h, double x, double y) {
    inside(NULL);
    return (double)(a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h) * x + y;
}

KEPT void wide(void) {
#ifdef __x86_64__
    __asm__ volatile(".byte 0x62, 0xf1, 0xfd, 0x48, 0x58, 0xc0"); /* vaddpd zmm0, zmm0, zmm0 */
#else
    __asm__ volatile(".inst 0x04e0e3e0" ::: "x0"); /* cntd x0 */
#endif
}

int hpctoolkit_sampling_is_active(void) __attribute__((weak));

static void await_sampling(int wanted) {
    while (hpctoolkit_sampling_is_active() != wanted) usleep(10000);
    sleep(1); /* the simulation follows a little later */
}

int main(int count, char **arguments) {
    const char *mode = count > 1 ? arguments[1] : "";
    pthread_t thread;
    if (!strcmp(mode, "after")) return after(NULL) != NULL;
    before(NULL);
    if (!strcmp(mode, "family")) {
        pthread_create(&thread, NULL, inside, NULL);
        pthread_join(thread, NULL);
        if (!fork()) _exit(inside(NULL) != NULL);
        wait(NULL);
        execl(arguments[0], arguments[0], "after", NULL);
    } else if (!strcmp(mode, "asks")) {
        hpcscope_start();
        inside(NULL);
        hpcscope_stop();
    } else if (!strcmp(mode, "calls")) {
        for (long i = 0; i < 2; i++) {
            printf("%g\n", chosen(i, i + 2, i + 3, i + 4, i + 5, i + 6, i + 7, i + 8, 0.5 + sink, 0.25 + sink));
            after(NULL);
            usleep(400000);
        }
    } else if (!strcmp(mode, "sleeps")) {
        await_sampling(1);
        inside(NULL);
        await_sampling(0);
    } else if (!strcmp(mode, "repeats")) {
        for (int i = 0; i < 9; i++) before(NULL);
    } else if (!strcmp(mode, "waits")) {
        printf("%d\n", getpid());
        fflush(stdout);
        pause();
    } else if (!strcmp(mode, "leaves")) {
        pthread_create(&thread, NULL, inside, NULL);
        pthread_exit(NULL);
    } else if (!strcmp(mode, "wide")) {
        wide();
    }
    after(NULL);
    return 0;
}
