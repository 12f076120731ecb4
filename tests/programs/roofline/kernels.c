// Loops whose operations and bytes can be counted by hand. Usage: kernels LENGTH REPEATS [KERNEL...]

#include <stdlib.h>
#include <string.h>

#ifndef REAL
#define REAL double
#endif
#define KERNEL __attribute__((noinline)) void

// 2 operations, 2 loads and a store.
KERNEL triad(REAL *restrict a, const REAL *restrict b, const REAL *restrict c, REAL factor, long length) {
#pragma omp parallel for
    for (long i = 0; i < length; i++) a[i] = b[i] + factor * c[i];
}

// 16 operations, a load and a store.
KERNEL polynomial(REAL *restrict a, const REAL *restrict b, REAL k, long length) {
    for (long i = 0; i < length; i++) {
        REAL x = b[i];
        a[i] = (((((((k * x + k) * x + k) * x + k) * x + k) * x + k) * x + k) * x + k) * x + k;
    }
}

// 2 operations and a load. Each step waits for the one before.
KERNEL chain(REAL *restrict a, const REAL *restrict b, long length) {
    REAL x = 1;
    for (long i = 0; i < length; i++) x = b[i] / x + 1;
    a[0] = x;
}

int main(int count, char **words) {
    if (count < 3) return 2;
    long length = strtol(words[1], NULL, 10), repeats = strtol(words[2], NULL, 10);
    REAL *a = malloc(3 * length * sizeof(REAL)), *b = a + length, *c = b + length;
    for (long i = 0; i < 3 * length; i++) a[i] = 1;
    for (int word = 3; word < count; word++)
        for (long repeat = 0; repeat < repeats; repeat++) {
            if (!strcmp(words[word], "triad")) triad(a, b, c, count, length);
            if (!strcmp(words[word], "polynomial")) polynomial(a, b, count, length);
            if (!strcmp(words[word], "chain")) chain(a, b, length);
        }
    int is_wrong = a[0] < 1;
    free(a);
    return is_wrong;
}
