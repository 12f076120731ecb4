/* Overflows its stack in small steps, with a system call at each, and recovers on a signal stack.
 * The fault often comes inside a profiler's wrapper, and kills the program if that has blocked signals by then. */
#include "case.h"
#include <alloca.h>
#include <setjmp.h>

static sigjmp_buf recovery;

CASE_WORK uint64_t case_work(uint64_t value) { return spin(value, 20000); }

static void on_overflow(int number, siginfo_t *info, void *context) { siglongjmp(recovery, 1); }

static KEEP_FRAME void sleep_with_room(const char *limit, size_t room) {
    volatile char *used = alloca((size_t)((char *)__builtin_frame_address(0) - limit) - room);
    used[0] = 1;
    nanosleep(&(struct timespec){0, 1000}, NULL);
}

static void *overflows(void *limit) {
    uint64_t sum = 1;
    use_signal_stack(1 << 16);
    for (int round = 0; round < 8; round++) {
        for (volatile size_t room = 2048; room; room -= 16)
            if (!sigsetjmp(recovery, 1)) sleep_with_room(limit, room);
        sum = case_work(sum);
    }
    return (void *)sum;
}

int main(void) {
    enum { STACK_BYTES = 256 * 1024 };
    char *stack = guarded_stack(STACK_BYTES);
    pthread_attr_t attributes;
    pthread_t thread;
    handle(SIGSEGV, on_overflow, SA_ONSTACK);
    CHECK(pthread_attr_init(&attributes) == 0 && pthread_attr_setstack(&attributes, stack, STACK_BYTES) == 0);
    CHECK(pthread_create(&thread, &attributes, overflows, stack) == 0);
    return done(join_thread(thread));
}
