// Three levels of inlining, a header's function, clones and a cold part. Tests find lines by their comments.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../structure/mix.h"

static inline __attribute__((always_inline)) unsigned step(unsigned value) {
    return mix(value) + 7; // calls mix
}

__attribute__((noinline)) unsigned churn(unsigned value, long rounds) { // defines churn
    for (long i = 0; i < rounds; i++) value = step(value);              // calls step
    return value;
}

static __attribute__((noinline)) unsigned specialised(const unsigned *value, long rounds) {
    return churn(*value, rounds) ^ 5;
}

static __attribute__((cold, noinline)) void complain(const char *text) { fprintf(stderr, "bad: %s\n", text); }

__attribute__((noinline)) size_t checked_length(const char *text) {
    size_t length = strlen(text);
    if (length > 100) {
        complain(text);
        abort();
    }
    return length;
}

int main(int count, char **arguments) {
    unsigned seed = (unsigned)checked_length(arguments[0]);
    printf("%u\n", specialised(&seed, 3) + churn(seed, count > 1 ? atol(arguments[1]) : 10));
    return 0;
}
