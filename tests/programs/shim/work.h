/* Work that lasts for a given CPU time, whatever the machine's speed. */
#pragma once

#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>

#define INLINED static inline __attribute__((always_inline))
#ifdef __clang__
#define FRAME __attribute__((noinline, disable_tail_calls))
#else
#define FRAME __attribute__((noipa, optimize("no-optimize-sibling-calls")))
#endif

INLINED double seconds_on(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

INLINED double thread_seconds(void) { return seconds_on(CLOCK_THREAD_CPUTIME_ID); }

INLINED void spin(long rounds) {
    uint64_t value = 1;
    for (long i = 0; i < rounds; i++) {
        value = value * 6364136223846793005ULL + 1;
        __asm__ volatile("" : "+r"(value));
    }
}

struct deadline {
    double cpu, wall;
};

/* Reads the CPU clock seldom. Each reading lets the scheduler step in, and on a busy machine a thread that always
 * yields between ticks draws no samples. */
INLINED int is_before(struct deadline *deadline) {
    double now = seconds_on(CLOCK_MONOTONIC);
    if (now >= deadline->wall) deadline->wall = now + deadline->cpu - thread_seconds();
    return now < deadline->wall;
}

/* Repeats the statement that follows. */
#define FOR_SECONDS(seconds) for (struct deadline end_ = {thread_seconds() + (seconds), 0}; is_before(&end_);)

INLINED void burn(double seconds) { FOR_SECONDS(seconds) spin(200000); }

/* Prints the CPU time that the kernel has accounted to this process and its finished children. */
INLINED void print_kernel_seconds(void) {
    struct rusage children;
    getrusage(RUSAGE_CHILDREN, &children);
    double others = (double)(children.ru_utime.tv_sec + children.ru_stime.tv_sec) +
                    (double)(children.ru_utime.tv_usec + children.ru_stime.tv_usec) * 1e-6;
    printf("%f\n", seconds_on(CLOCK_PROCESS_CPUTIME_ID) + others);
}
