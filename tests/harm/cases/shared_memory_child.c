/* Runs a child of clone in its own memory, as crash reporters do; both make system calls at the same time.
 * The two share thread-local data, so a profiler takes them for one thread. */
#include "case.h"
#include <sched.h>

enum { STACK_BYTES = 1 << 18 };

CASE_WORK uint64_t case_work(uint64_t value) { return spin(value, 10000); }

static int makes_calls(void *zeros) {
    char buffer[1 << 16];
    for (int i = 0; i < 600; i++)
        if (read((int)(intptr_t)zeros, buffer, sizeof buffer) != sizeof buffer) return 1;
    return 0;
}

int main(void) {
    char *stack_top = guarded_stack(STACK_BYTES) + STACK_BYTES;
    void *zeros = (void *)(intptr_t)open("/dev/zero", O_RDONLY);
    uint64_t sum = 1;
    for (int round = 0; round < 15; round++) {
        pid_t child = clone(makes_calls, stack_top, CLONE_VM | SIGCHLD, zeros);
        CHECK(makes_calls(zeros) == 0 && wait_child(child) == 0);
        sum = case_work(sum);
    }
    return done(sum);
}
