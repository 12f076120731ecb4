/* Shared by all cases: deterministic CPU work, checks, and the closing "done" line.
 * A case that tests CASE_LIB is also built as libcase1.so and libcase2.so beside the program.
 * A comment that starts with "Flags:" adds to the compiler's flags. */
#ifndef CASE_H
#define CASE_H

#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* Keeps a function's own frame and unmangled name: no inlining, cloning or tail calls. */
#define KEEP_FRAME __attribute__((noipa, optimize("no-optimize-sibling-calls")))
#ifdef __cplusplus
#define CASE_WORK extern "C" KEEP_FRAME
#else
#define CASE_WORK KEEP_FRAME
#endif

#define COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))

#ifdef __x86_64__
#define PROGRAM_COUNTER(context) (((ucontext_t *)(context))->uc_mcontext.gregs[REG_RIP])
#else
#define PROGRAM_COUNTER(context) (((ucontext_t *)(context))->uc_mcontext.pc)
#endif

#define CHECK(condition)                                                                                               \
    do {                                                                                                               \
        if (!(condition)) {                                                                                            \
            printf("check failed, line %d: %s\n", __LINE__, #condition);                                               \
            fflush(stdout);                                                                                            \
            _exit(99);                                                                                                 \
        }                                                                                                              \
    } while (0)

/* Burns roughly one microsecond per unit in the caller's frame; the result depends only on the arguments. */
static inline __attribute__((always_inline)) uint64_t spin(uint64_t value, long units) {
    for (long i = 0; i < units * 600; i++) {
        value = (value ^ (value >> 29)) * 0x2545f4914f6cdd1dULL + 1;
        __asm__ volatile("" : "+r"(value));
    }
    return value;
}

static inline pthread_t start_thread(void *(*body)(void *), uintptr_t argument) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, body, (void *)argument) == 0);
    return thread;
}

static inline uint64_t join_thread(pthread_t thread) {
    void *result;
    CHECK(pthread_join(thread, &result) == 0);
    return (uintptr_t)result;
}

/* The child's exit code, or minus the signal that killed it. */
static inline int wait_child(pid_t child) {
    int status;
    CHECK(child > 0 && waitpid(child, &status, 0) == child);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

/* Stack memory with an inaccessible page below it, so that an overflow faults at once. */
static inline char *guarded_stack(size_t size) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    char *base = (char *)mmap(NULL, page + size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(base != MAP_FAILED && mprotect(base, page, PROT_NONE) == 0);
    return base + page;
}

static inline int64_t nanoseconds_on(clockid_t clock) {
    struct timespec time;
    CHECK(clock_gettime(clock, &time) == 0);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static inline struct timespec timespec_of(int64_t nanoseconds) {
    struct timespec time = {nanoseconds / 1000000000, nanoseconds % 1000000000};
    return time;
}

static inline void handle(int number, void (*handler)(int, siginfo_t *, void *), int flags) {
    struct sigaction action;
    memset(&action, 0, sizeof action);
    action.sa_sigaction = handler;
    action.sa_flags = SA_SIGINFO | flags;
    CHECK(sigaction(number, &action, NULL) == 0);
}

static inline void change_mask(int how, int number) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    CHECK(pthread_sigmask(how, &set, NULL) == 0);
}

static inline int is_blocked(int number) {
    sigset_t set;
    CHECK(pthread_sigmask(SIG_BLOCK, NULL, &set) == 0);
    return sigismember(&set, number);
}

/* Gives the calling thread a new signal stack. */
static inline stack_t use_signal_stack(size_t size) {
    stack_t stack = {guarded_stack(size), 0, size};
    CHECK(sigaltstack(&stack, NULL) == 0);
    return stack;
}

static inline int is_running_on(stack_t stack) {
    return (uintptr_t)__builtin_frame_address(0) - (uintptr_t)stack.ss_sp < stack.ss_size;
}

/* The last output of every case; returns 0 for main to pass on. */
static inline int done(uint64_t checksum) {
    printf("checksum %016" PRIx64 "\ndone\n", checksum);
    fflush(stdout);
    return 0;
}

#endif
