/* Switches coroutines from inside stdio calls; some resume on another thread, and some are dropped with their stacks.
 * A profiler's wrappers return out of order, in a thread that they did not start in, or never. */
#include "case.h"
#include <stdio_ext.h>
#include <ucontext.h>

enum { TASKS = 4, STACK_BYTES = 1 << 17 };
static ucontext_t scheduler, tasks[TASKS];
static int current, written;

CASE_WORK uint64_t case_work(uint64_t value) { return spin(value, 5000); }

static ssize_t yield(void *task, const char *text, size_t size) {
    CHECK(swapcontext(task, &scheduler) == 0 && usleep(50) == 0);
    written++;
    return (ssize_t)size;
}

static void run_task(void) {
    FILE *stream = fopencookie(&tasks[current], "w", (cookie_io_functions_t){.write = yield});
    CHECK(stream && setvbuf(stream, NULL, _IONBF, 0) == 0);
    __fsetlocking(stream, FSETLOCKING_BYCALLER);
    for (;;) fputs("text", stream);
}

static void *schedules(void *seed) {
    for (current = 0; current < TASKS; current++) CHECK(swapcontext(&scheduler, &tasks[current]) == 0);
    return (void *)case_work((uintptr_t)seed);
}

int main(void) {
    uint64_t sum = 1;
    for (int round = 0; round < 8; round++) {
        char *stacks = guarded_stack(TASKS * STACK_BYTES);
        for (int i = 0; i < TASKS; i++) {
            CHECK(getcontext(&tasks[i]) == 0);
            tasks[i].uc_stack = (stack_t){stacks + i * STACK_BYTES, 0, STACK_BYTES};
            makecontext(&tasks[i], run_task, 0);
        }
        sum = (uintptr_t)schedules(schedules((void *)sum));
        sum = (uintptr_t)schedules((void *)join_thread(start_thread(schedules, sum)));
        CHECK(munmap(stacks, TASKS * STACK_BYTES) == 0 && usleep(50) == 0);
        sum = case_work(sum);
    }
    _exit(done(sum + written)); /* exit would flush the dropped streams */
}
