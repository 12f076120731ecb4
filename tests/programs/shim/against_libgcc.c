/* Interrupts varied code as often as it can, unwinds with both libgcc and the shim, and prints how often they agreed,
 * disagreed, and how often the shim's stack was partial. On x86-64 it stops at every single instruction. */
#include "work.h"

#include "probe.h"

#include <math.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/time.h>
#include <unistd.h>
#include <unwind.h>

enum { MOST = 128 };

struct path {
    uintptr_t addresses[MOST];
    int count;
};

static long agreed, disagreed, partial;
static uintptr_t outermost;
static volatile double sink;

static _Unwind_Reason_Code collect(struct _Unwind_Context *context, void *argument) {
    struct path *path = argument;
    int interrupted;
    uintptr_t address = _Unwind_GetIPInfo(context, &interrupted);
    if (!address || path->count == MOST) return _URC_END_OF_STACK;
    path->addresses[path->count++] = address - !interrupted;
    return _URC_NO_REASON;
}

static void compare(int number, siginfo_t *info, void *context) {
    (void)number, (void)info;
    struct path ours, theirs = {.count = 0};
    ours.count = probe_unwind(context, ours.addresses, MOST);
    if (ours.count < 0) {
        partial++;
        return;
    }
    _Unwind_Backtrace(collect, &theirs);
    if (theirs.addresses[theirs.count - 1] != outermost) return; /* libgcc has no fallback */
    int skipped = 0;                                             /* this handler's own frames */
    while (skipped < theirs.count && theirs.addresses[skipped] != ours.addresses[0]) skipped++;
    int same = theirs.count - skipped == ours.count;
    for (int i = 0; same && i < ours.count; i++) same = ours.addresses[i] == theirs.addresses[skipped + i];
    same ? agreed++ : disagreed++;
}

FRAME static int by_value(const void *left, const void *right) { return *(const int *)left - *(const int *)right; }

FRAME static void aligned_and_variable(int length) {
    volatile char variable[length];
    _Alignas(64) char aligned[64];
    variable[0] = (char)snprintf(aligned, sizeof aligned, "%g %s", sink, "text");
    sink += variable[0] + strtod(aligned, NULL);
}

FRAME static void varied_work(int round) {
    int numbers[12];
    for (int i = 0; i < 12; i++) numbers[i] = (i * 5 + round) % 12;
    qsort(numbers, 12, sizeof *numbers, by_value);
    aligned_and_variable(10 + round % 100);
    sink = pow(fabs(sin(sink)), 1.5) + seconds_on(CLOCK_MONOTONIC);
}

#if defined(__x86_64__)
void set_flags(long flags);
__asm__(".text; set_flags: .cfi_startproc; push %rdi; .cfi_adjust_cfa_offset 8; popf; .cfi_adjust_cfa_offset -8; ret;"
        ".cfi_endproc");
#endif

int main(void) {
    struct path start = {.count = 0};
    _Unwind_Backtrace(collect, &start);
    outermost = start.addresses[start.count - 1];
    struct sigaction action = {.sa_sigaction = compare, .sa_flags = SA_SIGINFO};
    sigaction(SIGTRAP, &action, NULL);
    sigaction(SIGALRM, &action, NULL);
#if defined(__x86_64__)
    enum { TRAP_FLAG = 0x100 };
    set_flags(TRAP_FLAG);
    varied_work(0); /* the first calls go through the loader's resolver */
    set_flags(0);
#endif
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 500}, {0, 500}}, NULL);
    for (int round = 0; *(volatile long *)&agreed + disagreed + partial < 3000; round++) varied_work(round);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 0}, {0, 0}}, NULL);
    printf("%ld %ld %ld\n", agreed, disagreed, partial);
}
