/* Uses SIGSEGV as a write barrier in two threads, one with a signal stack and one without.
 * A profiler must pass on each fault with its address, on the right stack, and cause none of its own. */
#include "case.h"

enum { PAGES = 16 };
static size_t page;
static __thread char *heap;
static __thread volatile int faults;
static __thread stack_t signal_stack;

CASE_WORK uint64_t case_work(uint64_t value) { return spin(value, 40); }

static void on_fault(int number, siginfo_t *info, void *context) {
    CHECK(info->si_code == SEGV_ACCERR && info->si_addr == heap + faults % PAGES * page);
    if (signal_stack.ss_size) {
        CHECK(is_running_on(signal_stack));
    } else {
        volatile char large[256 * 1024]; /* fits the thread's own stack */
        for (int i = COUNT(large) - 1; i >= 0; i -= 4096) large[i] = 1;
    }
    CHECK(mprotect(info->si_addr, page, PROT_READ | PROT_WRITE) == 0);
    faults += case_work(1) != 0;
}

static void *mutates(void *has_signal_stack) {
    uint64_t sum = 1;
    if (has_signal_stack) signal_stack = use_signal_stack(1 << 19);
    heap = guarded_stack(PAGES * page);
    for (int round = 0; round < 40; round++) {
        CHECK(mprotect(heap, PAGES * page, PROT_READ) == 0);
        for (int i = 0; i < PAGES; i++) *(volatile uint64_t *)(heap + i * page) = sum = case_work(sum);
    }
    return (void *)(sum + faults);
}

int main(void) {
    uint64_t sum = 0;
    page = (size_t)sysconf(_SC_PAGESIZE);
    for (int asks_for_stack = 0; asks_for_stack < 2; asks_for_stack++) {
        handle(SIGSEGV, on_fault, asks_for_stack ? SA_ONSTACK : 0);
        pthread_t other = start_thread(mutates, asks_for_stack);
        sum += (uintptr_t)mutates(NULL) + join_thread(other);
    }
    return done(sum);
}
