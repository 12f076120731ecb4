/* Times the shim's unwinding and recording against libunwind's unw_backtrace, at the bottom of a chain of distinct
 * functions. Prints, for each case: its name, the depth, and the best nanoseconds a call for libunwind and the shim. */
#define UNW_LOCAL_ONLY
#include "work.h"

#include <libunwind.h>

#include "chain.h"

uint32_t record_caller(void);

enum { CALLS = 2000, ROUNDS = 150, MOST_FRAMES = 1024 };

static size_t depth_seen;

FRAME static void nothing(void) { __asm__ volatile(""); }

FRAME static void with_libunwind(void) {
    void *addresses[MOST_FRAMES];
    depth_seen = (size_t)unw_backtrace(addresses, MOST_FRAMES);
}

FRAME static void with_shim(void) {
    if (!record_caller()) exit(1);
}

static void (*action)(void);
static double elapsed;

FRAME static void repeat(void) {
    double start = seconds_on(CLOCK_MONOTONIC);
    for (int i = 0; i < CALLS; i++) action();
    elapsed = seconds_on(CLOCK_MONOTONIC) - start;
}

FRAME static void once(void) {
    double start = seconds_on(CLOCK_MONOTONIC);
    action();
    elapsed += seconds_on(CLOCK_MONOTONIC) - start;
}

static void same_stack(int depth) { descend(depth, repeat); }

FRAME static void under_frame_of(size_t bytes, int depth) {
    volatile char locals[bytes];
    locals[0] = 0;
    descend(depth, once);
    (void)locals[0];
}

/* The paths part at the root and are alike below it, down to the stack pointer: the hardest pair to tell apart. */
FRAME static void two_stacks(int depth) {
    elapsed = 0;
    for (int i = 0; i < CALLS / 2; i++) {
        under_frame_of(16, depth);
        under_frame_of(16, depth);
    }
}

/* Each lies at another address, so the shim has forgotten it by the time that it comes round again. */
FRAME static void forgotten_stacks(int depth) {
    elapsed = 0;
    for (size_t i = 1; i <= CALLS; i++) under_frame_of(16 * i, depth);
}

static void compare(const char *name, void (*run)(int), int depth) {
    void (*const actions[])(void) = {nothing, with_libunwind, with_shim};
    double best[] = {1, 1, 1};
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < 3; i++) {
            action = actions[i];
            run(depth);
            if (elapsed < best[i]) best[i] = elapsed;
        }
    }
    printf("%s %zu %f %f\n", name, depth_seen, (best[1] - best[0]) / CALLS * 1e9, (best[2] - best[0]) / CALLS * 1e9);
}

int main(void) {
    const int depths[] = {1, 25, 249};
    for (int i = 0; i < 3; i++) compare("one", same_stack, depths[i]);
    for (int i = 1; i < 3; i++) compare("two", two_stacks, depths[i] - 2);
    for (int i = 1; i < 3; i++) compare("forgotten", forgotten_stacks, depths[i] - 2);
}
