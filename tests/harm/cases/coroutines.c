/* Switches among makecontext coroutines on separately mapped stacks, which it unmaps as they finish.
 * A profiler must not assume that the stack pointer is on the thread's stack, or crash in mid-switch. */
#include "case.h"
#include <ucontext.h>

enum { FIBERS = 8, STACK_SIZE = 64 * 1024, YIELDS = 3000 };
static ucontext_t scheduler, fibers[FIBERS];
static uint64_t sum;

CASE_WORK void case_work(int index) {
    for (int i = 0; i < YIELDS; i++) {
        sum = spin(sum + index, 1);
        swapcontext(&fibers[index], &scheduler);
    }
}

KEEP_FRAME static void create(int index) {
    CHECK(getcontext(&fibers[index]) == 0);
    fibers[index].uc_stack =
        (stack_t){.ss_sp = memset(guarded_stack(STACK_SIZE), 0x5a, STACK_SIZE), .ss_size = STACK_SIZE};
    fibers[index].uc_link = &scheduler;
    makecontext(&fibers[index], (void (*)(void))case_work, 1, index);
}

KEEP_FRAME static void resume(int index) { CHECK(swapcontext(&scheduler, &fibers[index]) == 0); }

int main(void) {
    for (int round = 0; round < 12; round++) {
        for (int i = 0; i < FIBERS; i++) create(i);
        for (int turn = 0; turn < (YIELDS + 1) * FIBERS; turn++) resume(turn % FIBERS);
        for (int i = 0; i < FIBERS; i++) CHECK(munmap(fibers[i].uc_stack.ss_sp, STACK_SIZE) == 0);
    }
    return done(sum);
}
