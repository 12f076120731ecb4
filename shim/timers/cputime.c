/* CPUTIME: a timer on each thread's CPU clock. It needs no descriptor and never wakes a sleeping thread.
 *
 * The kernel looks at such timers only at its tick, so samples come late and unevenly. Each one therefore carries the
 * clock's advance since the last, and totals are exact whatever the rate. All but `configure` may run in a handler. */
#include "core/sample.h"
#include "core/settings.h"
#include "core/source.h"
#include "core/text.h"

static struct metric cputime = {
    .name = "CPUTIME",
    .description = "CPU time, in user and kernel mode",
    .unit = HS_UNIT_NANOSECONDS,
    .sampled = true,
};

static uint64_t period_ns;

struct thread_timer {
    bool exists;
    int id;
    uint64_t charged_until_ns; /* these two are on the thread's CPU clock */
    uint64_t due_ns;
    uint64_t cost_ns; /* of a sample; it follows a rise slowly */
    uint64_t random;
};

static bool configure(char **environment) {
    const char *period = setting(environment, "HPCSCOPE_CPUTIME_NS");
    period_ns = period ? text_take_number(&period) : 0;
    return period_ns;
}

/* The kernel's id for any thread's CPU clock, as pthread_getcpuclockid makes it. */
static clockid_t cpu_clock(const struct thread *thread) { return (clockid_t)(~(uint32_t)thread->tid << 3 | 6); }

static uint64_t random_below(struct thread_timer *timer, uint64_t limit) {
    uint64_t value = timer->random += 0x9e3779b97f4a7c15;
    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
    value = (value ^ value >> 27) * 0x94d049bb133111eb;
    return (value ^ value >> 31) % limit;
}

static long arm(const struct thread_timer *timer, uint64_t delay_ns) {
    /* The interval only matters if a signal goes astray. */
    struct itimerspec when = {.it_value = ns_timespec(delay_ns), .it_interval = ns_timespec(2 * period_ns)};
    return SYS(timer_settime, timer->id, 0, &when, NULL);
}

/* The next sample is due a random time after this one was due, so that sampling cannot fall into step with the program,
 * and lateness does not lower the rate. */
static void schedule(struct thread_timer *timer, uint64_t cpu_ns, uint64_t spent_ns) {
    enum { MOST_PERIODS_BEHIND = 4, WORK_PER_OVERHEAD = 20, SOONEST_NS = 50000 };
    if (timer->due_ns + MOST_PERIODS_BEHIND * period_ns < cpu_ns)
        timer->due_ns = cpu_ns - MOST_PERIODS_BEHIND * period_ns;
    timer->due_ns += period_ns / 2 + random_below(timer, period_ns);
    uint64_t delay_ns = timer->due_ns > cpu_ns ? timer->due_ns - cpu_ns : 0;
    /* While samples stay costly, as those of huge stacks do, they come less often. */
    timer->cost_ns = min_u64(min_u64(spent_ns, period_ns), 2 * timer->cost_ns + 10000);
    arm(timer, max_u64(delay_ns, SOONEST_NS + WORK_PER_OVERHEAD * timer->cost_ns));
}

static uint64_t take_elapsed(struct thread_timer *timer, uint64_t cpu_ns) {
    if (cpu_ns <= timer->charged_until_ns) return 0;
    uint64_t elapsed_ns = cpu_ns - timer->charged_until_ns;
    timer->charged_until_ns = cpu_ns;
    FETCH_ADD(store_header->cpu_charged_ns, elapsed_ns);
    return elapsed_ns;
}

static void on_signal(struct thread *thread, void *state, const siginfo_t *info) {
    struct thread_timer *timer = state;
    if (info->si_code != SI_TIMER || info->si_value.sival_ptr != timer) return;
    uint64_t cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    sample_charge(thread, &cputime, take_elapsed(timer, cpu_ns));
    schedule(timer, cpu_ns, now_ns() - thread->interruption.time_ns);
}

static void start_thread(struct thread *thread, void *state) {
    struct thread_timer *timer = state;
    timer->random = thread->record->start_ns ^ (uint64_t)thread->tid << 32;
    /* The main thread's clock has run through earlier programs and the loader: settle_process accounts for those. */
    timer->charged_until_ns = thread->index ? 0 : clock_ns(CLOCK_THREAD_CPUTIME_ID);
    sample_charge_unsampled(thread, &cputime, 0);

    struct sigevent event = {
        .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SAMPLE_SIGNAL, .sigev_value.sival_ptr = timer};
    event._sigev_un._tid = thread->tid;
    long result = SYS(timer_create, CLOCK_THREAD_CPUTIME_ID, &event, &timer->id);
    timer->exists = result == 0;
    uint64_t delay_ns = 1 + random_below(timer, period_ns);
    timer->due_ns = timer->charged_until_ns + delay_ns;
    if (timer->exists) result = arm(timer, delay_ns);
    if (result) add_note("a thread got no timer, so its time is <unsampled>; try raising `ulimit -i`", (int)-result);
}

static void stop_thread(struct thread *thread, void *state) {
    (void)thread;
    const struct thread_timer *timer = state;
    if (timer->exists) SYS(timer_delete, timer->id);
}

static void settle_thread(struct thread *thread, void *state) {
    sample_charge_unsampled(thread, &cputime, take_elapsed(state, clock_ns(cpu_clock(thread))));
}

/* What no thread accounts for: loading the program, the kernel's work of ending threads, and threads that glibc
 * started by itself. */
static void settle_process(struct thread *main_thread) {
    struct thread_timer process = {.charged_until_ns = LOAD(store_header->cpu_charged_ns)};
    sample_charge_unsampled(main_thread, &cputime, take_elapsed(&process, clock_ns(CLOCK_PROCESS_CPUTIME_ID)));
}

SOURCE(source) = {
    .state_bytes = sizeof(struct thread_timer),
    .configure = configure,
    .start_thread = start_thread,
    .stop_thread = stop_thread,
    .settle_thread = settle_thread,
    .settle_process = settle_process,
    .on_signal = on_signal,
};
