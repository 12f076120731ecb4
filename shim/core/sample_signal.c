#include "core/sample_signal.h"

#include "core/process.h"
#include "core/sample.h"

typedef void signal_handler(int, siginfo_t *, void *);

/* The kernel's struct sigaction, since glibc's call refuses this signal. */
struct kernel_action {
    signal_handler *handler;
    unsigned long flags;
    void (*restorer)(void);
    signal_mask mask;
};

static bool installed;
static signal_handler *glibc_handler;

/* A thread can also be started past our wrappers, as by a library loaded with RTLD_DEEPBIND. So until glibc has taken
 * its turn, a slow timer keeps watch. It uses glibc's other signal, whose handler ignores timers too. */
enum { WATCH_SIGNAL = 32, WATCH_PERIOD_NS = 40000000 };
static int watch_timer = -1;

static void on_sample_signal(int number, siginfo_t *info, void *registers) {
    signal_handler *handler = LOAD(glibc_handler);
    if (info->si_code != SI_TKILL)
        sample_take(info, registers);
    else if (handler)
        handler(number, info, registers);
}

static void on_watch_signal(int number, siginfo_t *info, void *registers) {
    (void)number, (void)info, (void)registers;
    sample_signal_reclaim();
}

#if defined(__x86_64__)
/* The kernel wants to be given the code that a handler returns to. Unwinders know it by these bytes. */
void return_from_signal(void);
__asm__(".pushsection .text; nop; .type return_from_signal, @function\n"
        "return_from_signal: movq $15, %rax; syscall\n"
        ".size return_from_signal, . - return_from_signal; .popsection");
#define RETURN_FROM_SIGNAL .flags = OWN_FLAGS | 0x04000000 /* SA_RESTORER */, .restorer = return_from_signal
#else
#define RETURN_FROM_SIGNAL .flags = OWN_FLAGS
#endif

static void set_handler(int number, signal_handler *handler) {
    enum { OWN_FLAGS = SA_SIGINFO | SA_RESTART | SA_ONSTACK };
    struct kernel_action action = {.handler = handler, .mask = ~(signal_mask)0, RETURN_FROM_SIGNAL};
    SYS(rt_sigaction, number, &action, NULL, sizeof action.mask);
}

static signal_handler *handler_of(int number) {
    struct kernel_action action = {0};
    SYS(rt_sigaction, number, NULL, &action, sizeof action.mask);
    return action.handler;
}

void sample_signal_reclaim(void) {
    if (!LOAD(installed) || LOAD(glibc_handler)) return;
    signal_handler *found = handler_of(SAMPLE_SIGNAL);
    if (found == on_sample_signal) return;
    if ((uintptr_t)found == (uintptr_t)SIG_IGN) found = NULL;
    if (found) STORE(glibc_handler, found);
    set_handler(SAMPLE_SIGNAL, on_sample_signal);
    int timer = found ? __atomic_exchange_n(&watch_timer, -1, __ATOMIC_ACQ_REL) : -1;
    if (timer >= 0 && process_is_measured()) SYS(timer_delete, timer);
}

void sample_signal_spilled(int number, siginfo_t *info, void *registers) {
    (void)registers;
    long pid = SYS(getpid), tid = SYS(gettid);
    siginfo_t trial = {.si_signo = SAMPLE_SIGNAL, .si_code = SI_QUEUE};
    if (info->si_code == SI_KERNEL && SYS(rt_tgsigqueueinfo, pid, tid, SAMPLE_SIGNAL, &trial) == -EAGAIN) return;
    /* It was meant for the program, so it gets the default action. */
    set_handler(number, NULL);
    SYS(tgkill, pid, tid, number);
}

void sample_signal_catch_spills(void) {
    if (!handler_of(SIGIO)) set_handler(SIGIO, sample_signal_spilled);
}

int cpu_timer_create(int signal_number, void *value) {
    struct sigevent event = {
        .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = signal_number, .sigev_value.sival_ptr = value};
    event._sigev_un._tid = (pid_t)SYS(gettid);
    int id = 0;
    long result = SYS(timer_create, CLOCK_THREAD_CPUTIME_ID, &event, &id);
    return result ? (int)result : id;
}

void sample_signal_install(void) {
    installed = true;
    watch_timer = -1;
    sample_signal_reclaim();
    if (glibc_handler) return;
    if ((uintptr_t)handler_of(WATCH_SIGNAL) <= (uintptr_t)SIG_IGN) set_handler(WATCH_SIGNAL, on_watch_signal);
    struct itimerspec when = {ns_timespec(WATCH_PERIOD_NS), ns_timespec(WATCH_PERIOD_NS)};
    if ((watch_timer = cpu_timer_create(WATCH_SIGNAL, NULL)) >= 0) SYS(timer_settime, watch_timer, 0, &when, NULL);
}
