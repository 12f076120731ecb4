// Times the loops.

#include <stdint.h>
#include <time.h>

#include "loops.h"

enum {
    ARRAYS = 3,
    ALIGNMENT = 256,
    // Arrays that are whole pages apart would make loads wait for unrelated stores.
    STAGGER = 256,
    // Reading the clock is a system call, so this much is done between readings.
    BATCH_STEPS = 1 << 16,
    BATCH_BYTES = 1 << 24,
};

static double thread_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

// Gives the operations done.
static double calculate(const struct loops *loops, enum hs_peak_loop loop) {
    int lanes = loop == HS_PEAK_SCALAR ? 1 : loops->processor.vector_bits / 64;
    (loop == HS_PEAK_SCALAR ? loops->scalar : loops->vector)(BATCH_STEPS);
    return (double)BATCH_STEPS * loops->instructions_in_step * lanes * (loops->processor.fuses ? 2 : 1);
}

// Gives the bytes loaded and stored.
static double stream(const struct loops *loops, enum hs_peak_loop loop, char *memory, size_t bytes) {
    size_t step = (size_t)loops->processor.vector_bits / 8 * VECTORS_IN_STEP;
    size_t length = ((bytes - ALIGNMENT) / ARRAYS - STAGGER) / step * step;
    size_t distance = length + STAGGER;
    char *first = memory + (-(uintptr_t)memory % ALIGNMENT);
    size_t done = 0;
    for (; done < BATCH_BYTES; done += ARRAYS * length)
        (loop == HS_PEAK_READ ? loops->read : loops->triad)(first + distance, first + 2 * distance, first, length);
    return (double)done;
}

struct hs_peak_processor hs_peak_processor(void) {
    return widest_loops().processor;
}

double hs_peak_rate(enum hs_peak_loop loop, char *memory, size_t bytes, double seconds) {
    struct loops loops = widest_loops();
    double start = thread_seconds(), spent = 0, done = 0;
    while (spent <= seconds) {
        done += loop >= HS_PEAK_READ ? stream(&loops, loop, memory, bytes) : calculate(&loops, loop);
        spent = thread_seconds() - start;
    }
    return done / spent;
}
