/* Scenes for -e CALLS, chosen by the first argument. What one prints is the truth that the profile must match. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#include "hpcscope.h"

#define CALLED __attribute__((noinline)) static
#define INLINED __attribute__((always_inline)) static inline
#define UNSEEN __attribute__((no_instrument_function, noinline)) static

static volatile long sink;
static sigjmp_buf target;

UNSEEN void nap(long ms) {
    struct timespec left = {0, ms * 1000000};
    while (nanosleep(&left, &left)) continue;
}

UNSEEN void spin(long ms) {
    for (clock_t end = clock() + ms * (CLOCKS_PER_SEC / 1000); clock() < end;)
        for (int i = 0; i < 100000; i++) sink++;
}

CALLED void leaf(void) { sink++; }
INLINED void inlined(void) { leaf(); }
CALLED void middle(void) { leaf(), inlined(); }
CALLED void left(void) { middle(); }
CALLED void right(void) { middle(), middle(); }
CALLED void naps(void) { nap(30); }
CALLED void spins(void) { spin(60); }
CALLED long fib(int n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }

CALLED void varies(int size) {
    volatile char bytes[size];
    bytes[0] = 0;
    leaf();
    sink += bytes[0];
}

static void *in_thread(void *unused) {
    for (int i = 0; i < 7; i++) leaf();
    pthread_exit(unused);
}

CALLED void paths(void) {
    for (int i = 0; i < 100; i++) left(), right(), varies(1 + 16 * i);
    sink += fib(15);
    naps(), spins();
    pthread_t thread;
    pthread_create(&thread, NULL, in_thread, NULL);
    pthread_join(thread, NULL);
    hpcscope_region_begin("phase");
    left();
    nap(20);
    hpcscope_region_end("phase");
    exit(0);
}

CALLED void jumper(void) { siglongjmp(target, 1); }
CALLED void above_jumper(void) { jumper(); }
INLINED void inlined_jumper(void) { jumper(); }

CALLED void jumps(void) {
    for (volatile int i = 0; i < 1000; i++) {
        if (!sigsetjmp(target, 0)) above_jumper();
        leaf();
    }
    nap(30);
    for (volatile int i = 0; i < 1000; i++)
        if (!sigsetjmp(target, 0)) inlined_jumper();
}

CALLED void pong(int depth);
CALLED void ping(int depth) { depth ? pong(depth - 1) : leaf(); }
CALLED void pong(int depth) { ping(depth); }
CALLED void dive(int depth) { depth ? dive(depth - 1) : leaf(); }
CALLED void deep(void) { dive(50000), ping(20000); }

static volatile long handled;
CALLED void in_handler(void) { handled++; }

static void handler(int number) {
    in_handler();
    if (number == SIGALRM && handled % 4 == 0) siglongjmp(target, 1);
}

CALLED void signals(void) {
    static char stack[1 << 16];
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL);
    if (!sigsetjmp(target, 1)) setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
    while (handled < 200) {
        middle();
        if (sink % 64 < 2) nap(0);
    }
    signal(SIGALRM, SIG_IGN);
    printf("%ld\n", handled);
    naps();
}

CALLED void forks(void) {
    left();
    if (fork() == 0) {
        right();
        nap(30);
        return;
    }
    wait(NULL);
}

static ucontext_t scheduler, coroutine;
CALLED void yields(void) { swapcontext(&coroutine, &scheduler); }

static void in_coroutine(void) {
    for (int i = 0; i < 50; i++) leaf(), yields();
}

CALLED void coroutines(void) {
    static char stack[1 << 16];
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    coroutine.uc_link = &scheduler;
    makecontext(&coroutine, in_coroutine, 0);
    for (int i = 0; i <= 50; i++) swapcontext(&scheduler, &coroutine), left();
}

CALLED void killed(void) {
    for (int i = 0; i < 1000; i++) leaf();
    spin(100);
    raise(SIGKILL);
}

CALLED void pauses(void) {
    left();
    hpcscope_stop();
    right(), nap(200);
    hpcscope_start();
    nap(30), left();
}

CALLED void openmp(void) {
#pragma omp parallel for num_threads(3) schedule(static)
    for (int i = 0; i < 300; i++) leaf();
}

CALLED void hot(void) {
    while (clock() < CLOCKS_PER_SEC / 5)
        for (int i = 0; i < 100000; i++) leaf();
}

/* The libraries come to lie at the same address. */
CALLED void plugins(char **names) {
    for (; *names; names++) {
        void *library = dlopen(*names, RTLD_NOW);
        ((void (*)(void))dlsym(library, "plugin"))();
        dlclose(library);
    }
    if (wait(NULL) != -1) abort();
}

int main(int count, char **words) {
    const char *scene = count > 1 ? words[1] : "";
#define SCENE(name)                                                                                                    \
    if (!strcmp(scene, #name)) name()
    SCENE(paths);
    SCENE(jumps);
    SCENE(deep);
    SCENE(signals);
    SCENE(forks);
    SCENE(coroutines);
    SCENE(killed);
    SCENE(pauses);
    SCENE(openmp);
    SCENE(hot);
    if (!strcmp(scene, "plugins")) plugins(words + 2);
    return 0;
}
