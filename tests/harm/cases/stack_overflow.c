/* Overflows its stack again and again, and recovers in a handler on a signal stack.
 * A profiler must take samples with no room left on the stack, and leave the fault to the program. */
#include "case.h"
#include <setjmp.h>
#include <sys/resource.h>

static __thread sigjmp_buf recovery;
static __thread stack_t signal_stack;
static volatile int bottomless = 1;

CASE_WORK uint64_t case_work(uint64_t value) { return spin(value, 20); }

static KEEP_FRAME uint64_t descend(uint64_t value) {
    volatile uint64_t frame[128];
    frame[0] = case_work(value);
    return bottomless ? descend(frame[0]) + frame[0] : 0;
}

static void on_overflow(int number, siginfo_t *info, void *context) {
    stack_t current;
    CHECK(is_running_on(signal_stack) && sigaltstack(NULL, &current) == 0 && current.ss_flags == SS_ONSTACK);
    siglongjmp(recovery, 1);
}

static void *overflows(void *unused) {
    volatile uintptr_t recoveries = 0;
    signal_stack = use_signal_stack(1 << 16);
    if (sigsetjmp(recovery, 1)) recoveries++;
    if (recoveries < 20) descend(1);
    return (void *)recoveries;
}

int main(void) {
    enum { STACK_BYTES = 256 * 1024 };
    pthread_attr_t attributes;
    pthread_t thread;
    handle(SIGSEGV, on_overflow, SA_ONSTACK);
    CHECK(pthread_attr_init(&attributes) == 0 && pthread_attr_setstacksize(&attributes, STACK_BYTES) == 0);
    CHECK(pthread_create(&thread, &attributes, overflows, NULL) == 0);
    uint64_t recoveries = join_thread(thread);
#ifndef CASE_EMULATED /* qemu fixes the size of the main stack when it starts */
    CHECK(setrlimit(RLIMIT_STACK, &(struct rlimit){STACK_BYTES, STACK_BYTES}) == 0);
    recoveries += (uintptr_t)overflows(NULL);
#endif
    return done(recoveries);
}
