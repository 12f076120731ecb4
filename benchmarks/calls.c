/* Built with -finstrument-functions. Prints the CPU nanoseconds of a call in each shape, the least of some rounds. */
#include <pthread.h>
#include <stdio.h>
#include <time.h>

#define CALLED __attribute__((noinline)) static
#define UNSEEN __attribute__((no_instrument_function, noinline)) static

enum { CALLS = 200000, ROUNDS = 9 };

static volatile int sink;

CALLED void tiny_leaf(void) { sink = 1; }
__attribute__((always_inline)) static inline void tiny_inlined(void) { sink = 2; }
CALLED int tiny_fib(int n) { return n < 2 ? n : tiny_fib(n - 1) + tiny_fib(n - 2); }

#define TEN(each, n)                                                                                                   \
    each(n##0) each(n##1) each(n##2) each(n##3) each(n##4) each(n##5) each(n##6) each(n##7) each(n##8) each(n##9)
#define FIFTY(each, n) TEN(each, n##0) TEN(each, n##1) TEN(each, n##2) TEN(each, n##3) TEN(each, n##4)
#define MANY(each) FIFTY(each, 1) FIFTY(each, 2) FIFTY(each, 3) FIFTY(each, 4)
#define DEFINE(n)                                                                                                      \
    CALLED void tiny_##n(void) { sink = n; }
#define CALL(n) tiny_##n();
MANY(DEFINE)

/* Each returns how many calls it made. */
CALLED int leaf(void) {
    for (int i = 0; i < CALLS; i++) tiny_leaf();
    return CALLS;
}

CALLED int inlined(void) {
    for (int i = 0; i < CALLS; i++) tiny_inlined();
    return CALLS;
}

CALLED int recursive(void) { return 2 * (tiny_fib(24) + 28657) - 1; }

CALLED int many(void) {
    for (int i = 0; i < CALLS / 200; i++) {
        MANY(CALL)
    }
    return CALLS;
}

UNSEEN int indirect(void) {
    for (int i = 0; i < CALLS; i++) tiny_leaf();
    return CALLS;
}

UNSEEN double cpu_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

UNSEEN void *measure(void *shape) {
    double least = 1e9;
    for (int round = 0; round < ROUNDS; round++) {
        double start = cpu_ns(), calls = ((int (*)(void))shape)(), each = (cpu_ns() - start) / calls;
        if (each < least) least = each;
    }
    printf("%f\n", least);
    return NULL;
}

int main(void) {
    measure(leaf), measure(inlined), measure(recursive), measure(many), measure(indirect);
    pthread_t thread;
    pthread_create(&thread, NULL, measure, indirect);
    return pthread_join(thread, NULL);
}
