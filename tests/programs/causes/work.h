/* Work that the environment can make quicker or slower, and a record of when things happened. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

/* A variable with the function's name multiplies its work. */
static inline double scaled(const char *name, double units) {
    const char *factor = getenv(name);
    return units * (factor ? strtod(factor, NULL) : 1);
}

/* A unit takes about a millisecond. */
#define WORKER(name)                                                                                                   \
    __attribute__((noinline, used)) static void name(double units) {                                                   \
        unsigned long value = __LINE__;                                                                                \
        for (long left = (long)(scaled(#name, units) * 750000); left > 0; left--) {                                    \
            value = value * value + 1;                                                                                 \
            __asm__ volatile("" : "+r"(value));                                                                        \
        }                                                                                                              \
    }

WORKER(common)
WORKER(planted)
WORKER(bulk)

static inline double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

enum { MOST_MARKS = 1000 };
static double marks[2][MOST_MARKS];
static int mark_counts[2];

static inline void mark(int who) { marks[who][mark_counts[who]++] = now(); }

/* Into the file marks.WHO. */
static inline void save_marks(int who) {
    FILE *file = fopen(who ? "marks.1" : "marks.0", "w");
    for (int i = 0; i < mark_counts[who]; i++) fprintf(file, "%.9f\n", marks[who][i]);
    fclose(file);
}
