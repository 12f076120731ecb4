/* Three functions whose work is set from outside: steady ROUNDS SMOOTH MIX WALK, the last three in percent. */
#include <stdio.h>
#include <stdlib.h>

enum { CELLS = 1 << 20 };
static unsigned cells[CELLS];

/* Bound by latency. */
__attribute__((noinline)) static double smooth(double x, long steps) {
    for (long step = 0; step < steps; step++)
        x = x * 0.999 + 0.5;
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
    for (long step = 0; step < steps; step++)
        at = at * 1664525 + 1013904223 + (cells[at >> 12]++ & 1);
    return at;
}

int main(int count, char **words) {
    if (count != 5)
        return 2;
    double x = 1;
    unsigned long a = 1;
    unsigned at = 1;
    for (int round = atoi(words[1]); round > 0; round--) {
        x = smooth(x, 3000000L / 100 * atol(words[2]) * 10);
        a = mix(a, 3000000L / 100 * atol(words[3]) * 15);
        at = walk(at, 3000000L / 100 * atol(words[4]) / 4);
    }
    printf("%g %lu %u\n", x, a, at);
}
