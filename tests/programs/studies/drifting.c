/* Fixed amounts of work, whose time follows the machine's speed: drifting ROUNDS SMOOTH SETTLE MIX WALK.
 * The last four are millions of steps, which the rounds share. */
#include <stdio.h>
#include <stdlib.h>

enum { CELLS = 1 << 20 };
static unsigned cells[CELLS];

/* These two are bound by latency. */
__attribute__((noinline)) static double smooth(double x, long steps) {
    for (long step = 0; step < steps; step++) x = x * 0.999 + 0.5;
    return x;
}

__attribute__((noinline)) static double settle(double x, long steps) {
    for (long step = 0; step < steps; step++) x = x * 0.998 + 0.25;
    return x;
}

/* Bound by throughput, so a busy neighbour on the core slows it. */
__attribute__((noinline)) static unsigned long mix(unsigned long a, long steps) {
    unsigned long b = 1, c = 2;
    for (long step = 0; step < steps; step++) {
        a += step ^ (a >> 7);
        b ^= b * 5 + step;
        c += (c >> 3) ^ step;
    }
    return a + b + c;
}

/* Bound by the caches. */
__attribute__((noinline)) static unsigned walk(unsigned at, long steps) {
    for (long step = 0; step < steps; step++) at = at * 1664525 + 1013904223 + (cells[at >> 12]++ & 1);
    return at;
}

int main(int count, char **words) {
    if (count != 6) return 2;
    long rounds = atol(words[1]), million = 1000000 / rounds;
    double x = 1;
    unsigned long a = 1;
    unsigned at = 1;
    for (long round = 0; round < rounds; round++) {
        x = smooth(x, million * atol(words[2]));
        x = settle(x, million * atol(words[3]));
        a = mix(a, million * atol(words[4]));
        at = walk(at, million * atol(words[5]));
    }
    printf("%g %lu %u\n", x, a, at);
}
