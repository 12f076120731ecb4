/* System calls made directly. They leave errno alone, are no cancellation points, and cannot be interposed by the
 * program or a sanitizer. A failure is returned as -errno. Everything here may run in a signal handler. */
#pragma once

#include <errno.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>

#define EXPORT __attribute__((visibility("default")))
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))
#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define LOAD(variable) __atomic_load_n(&(variable), __ATOMIC_ACQUIRE)
#define STORE(variable, value) __atomic_store_n(&(variable), value, __ATOMIC_RELEASE)
#define FETCH_ADD(variable, amount) __atomic_fetch_add(&(variable), amount, __ATOMIC_ACQ_REL)

enum { NS_PER_SECOND = 1000000000, SMALLEST_PAGE = 4096 };

static inline long sys_call(long number, long a, long b, long c, long d, long e, long f) {
#if defined(__x86_64__)
    register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
#elif defined(__aarch64__)
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b, x2 __asm__("x2") = c,
                     x3 __asm__("x3") = d, x4 __asm__("x4") = e, x5 __asm__("x5") = f;
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5) : "memory");
    return x0;
#else
#error "hpcscope runs on x86-64 and AArch64"
#endif
}

#define SYS_PADDED(number, a, b, c, d, e, f, ...)                                                                      \
    sys_call(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))
#define SYS_NUMBERED(...) SYS_PADDED(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#define SYS(name, ...) SYS_NUMBERED(SYS_##name, ##__VA_ARGS__)

static inline bool sys_failed(long result) { return (unsigned long)result > -4096UL; }

static inline uint64_t min_u64(uint64_t a, uint64_t b) { return a < b ? a : b; }
static inline uint64_t max_u64(uint64_t a, uint64_t b) { return a > b ? a : b; }
static inline uint64_t round_up(uint64_t value, uint64_t unit) { return (value + unit - 1) / unit * unit; }

static inline uint64_t hash_mix(uint64_t hash, uint64_t value) {
    hash = (hash ^ value) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 32;
}

/* The kernel's signal set. Unlike glibc's calls, these reach the two signals that glibc keeps for itself. */
typedef uint64_t signal_mask;

static inline signal_mask signal_bit(int number) { return (signal_mask)1 << (number - 1); }

static inline signal_mask signals_change(int how, signal_mask mask) {
    signal_mask before = 0;
    SYS(rt_sigprocmask, how, &mask, &before, sizeof mask);
    return before;
}

static inline signal_mask signals_block_all(void) { return signals_change(SIG_SETMASK, ~(signal_mask)0); }
static inline void signals_restore(signal_mask before) { signals_change(SIG_SETMASK, before); }

static inline uint64_t timespec_ns(struct timespec time) {
    return time.tv_sec * (uint64_t)NS_PER_SECOND + time.tv_nsec;
}

static inline struct timespec ns_timespec(uint64_t ns) {
    return (struct timespec){(time_t)(ns / NS_PER_SECOND), (long)(ns % NS_PER_SECOND)};
}

/* 0 if the clock cannot be read. */
static inline uint64_t clock_ns(clockid_t clock) {
    struct timespec time = {0};
    SYS(clock_gettime, clock, &time);
    return timespec_ns(time);
}

/* Zeroed private memory, or NULL. */
void *sys_allocate(size_t bytes);

/* Reads the start of a small file, such as one in /proc, and returns how many bytes it got. Needs a free descriptor. */
size_t sys_read_file(const char *path, char *buffer, size_t capacity);

/* CLOCK_MONOTONIC, without a system call once sys_init has run. */
uint64_t now_ns(void);

extern size_t page_bytes;

/* Not for signal handlers. */
void sys_init(void);
