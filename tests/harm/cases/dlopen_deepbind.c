/* Loads plugins with RTLD_DEEPBIND and dlmopen, so that their calls go straight to a libc, past anything preloaded.
 * They start the first thread, set a signal stack and sleep, all unseen by a profiler's wrappers. */
#include "case.h"

#ifdef CASE_LIB
static stack_t signal_stack;
static volatile uint64_t sum = 1;

CASE_WORK void *case_work(void *units) { return (void *)spin(1, (long)units); }

static void on_signal(int number, siginfo_t *info, void *context) {
    CHECK(is_running_on(signal_stack));
    sum += (uintptr_t)case_work((void *)10000);
}

uint64_t run_plugin(void) {
    sum += (uintptr_t)case_work((void *)40000);
    if (CASE_LIB == 1) {
        sum += join_thread(start_thread(case_work, 10000));
        signal_stack = use_signal_stack(1 << 16);
        handle(SIGUSR1, on_signal, SA_ONSTACK);
        CHECK(raise(SIGUSR1) == 0);
    }
    CHECK(usleep(10000) == 0);
    return sum + (uintptr_t)case_work((void *)80000);
}
#else
#include <dlfcn.h>

static uint64_t run(void *library) {
    CHECK(library != NULL);
    return ((uint64_t(*)(void))dlsym(library, "run_plugin"))();
}

int main(void) {
    uint64_t sum = run(dlopen("libcase1.so", RTLD_NOW | RTLD_DEEPBIND));
    return done(sum + run(dlmopen(LM_ID_NEWLM, "libcase2.so", RTLD_NOW)));
}
#endif
