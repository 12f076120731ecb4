/* Sweeps whose misses can be counted by hand. Each is over its own 512 KiB, which no first-level cache holds. */
#include <stdio.h>
#include <stdlib.h>

enum { COUNT = 65536 };
#define KEPT __attribute__((noinline, noclone))

static _Alignas(256) double arrays[4][COUNT];

KEPT double dense(const double *values, long count) {
    double sum = 0;
    for (long i = 0; i < count; i++) sum += values[i]; /* dense loop */
    return sum;
}

KEPT double strided(const double *values, long count) {
    double sum = 0;
    for (long i = 0; i < count; i += 8) sum += values[i]; /* strided loop */
    return sum;
}

static inline __attribute__((always_inline)) double whole(void) { return dense(arrays[2], COUNT) + 1; }
static inline __attribute__((always_inline)) double quarter(void) { return dense(arrays[3], COUNT / 4) + 2; }

KEPT double twice(void) { return whole() * quarter(); }

int main(int count, char **arguments) {
    __asm__ volatile("" : : "r"(arrays) : "memory");
    double sum = dense(arrays[0], COUNT);
    sum += strided(arrays[1], COUNT);
    sum += twice();
    printf("%s %g\n", arguments[0], sum);
    fputs("done\n", stderr);
    return count > 1 ? atoi(arguments[1]) : 0;
}
