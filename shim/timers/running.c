/* Time on a CPU, from a timer on each thread's CPU clock. It needs no descriptor and never wakes a sleeping thread.
 *
 * The kernel looks at such timers only at its tick, so samples come late and unevenly. Each one therefore carries the
 * clock's advance since the last, and totals are exact whatever the rate.
 *
 * For rates above the tick, a perf event samples user mode. What it misses is kernel time, which is saved up for the
 * next tick that finds the thread in the kernel. All but `configure` may run in a signal handler. */
#include "core/overflow.h"
#include "core/sample.h"
#include "core/settings.h"
#include "core/source.h"
#include "timers/metrics.h"

static uint64_t period_ns;
static bool above_tick;
static struct metric *metrics[3];
static size_t metric_count;

/* The calling thread's CPU clocks as the tick advances them: all of its time, and that in user mode. */
enum { TICKS_CLOCK = -4, USER_TICKS_CLOCK = -3 };

struct thread_timer {
    int id;
    uint64_t charged_until_ns; /* these two are on the thread's CPU clock */
    uint64_t due_ns;
    uint64_t cost_ns; /* of a sample; it follows a rise slowly */
    uint64_t random;

    struct overflow_event user_clock;
    uint64_t user_period_ns, kernel_ns, kernel_ticks_ns;
    uint64_t user_pc, user_cpu_ns; /* at its last signal */
};

static bool configure(char **environment) {
    if (setting(environment, "HPCSCOPE_CPUTIME")) metrics[metric_count++] = &cputime;
    if (setting(environment, "HPCSCOPE_REALTIME")) {
        metrics[metric_count++] = &realtime;
        metrics[metric_count++] = &realtime_on_cpu;
    }
    period_ns = setting_number(environment, "HPCSCOPE_PERIOD_NS");
    above_tick = setting(environment, "HPCSCOPE_ABOVE_TICK");
    if (above_tick) sample_signal_catch_spills();
    return period_ns && metric_count;
}

static uint64_t random_below(struct thread_timer *timer, uint64_t limit) {
    uint64_t value = timer->random += 0x9e3779b97f4a7c15;
    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
    value = (value ^ value >> 27) * 0x94d049bb133111eb;
    return (value ^ value >> 31) % limit;
}

static long arm(const struct thread_timer *timer, uint64_t delay_ns) {
    /* Above the tick, the interval comes to every tick. Otherwise it only matters if a signal goes astray. */
    struct itimerspec when = {.it_value = ns_timespec(delay_ns), .it_interval = ns_timespec(period_ns)};
    return SYS(timer_settime, timer->id, 0, &when, NULL);
}

/* How long to leave the thread alone. While samples stay costly, as those of huge stacks do, they come less often. */
static uint64_t rest_ns(struct thread *thread, struct thread_timer *timer) {
    enum { WORK_PER_OVERHEAD = 20, COST_RISE_NS = 2000 }; /* the first is also in analysis/diagnosis/sampling.py */
    timer->cost_ns = min_u64(now_ns() - thread->interruption.time_ns, 2 * timer->cost_ns + COST_RISE_NS);
    return WORK_PER_OVERHEAD * timer->cost_ns;
}

/* The next sample is due a random time after this one was due, so that sampling cannot fall into step with the program,
 * and lateness does not lower the rate. */
static void schedule(struct thread *thread, struct thread_timer *timer, uint64_t cpu_ns) {
    enum { MOST_PERIODS_BEHIND = 4, SOONEST_NS = 50000 };
    timer->due_ns = max_u64(timer->due_ns + MOST_PERIODS_BEHIND * period_ns, cpu_ns) - MOST_PERIODS_BEHIND * period_ns;
    timer->due_ns += period_ns / 2 + random_below(timer, period_ns);
    arm(timer, max_u64(timer->due_ns, cpu_ns + SOONEST_NS + rest_ns(thread, timer)) - cpu_ns);
}

static uint64_t take_elapsed(struct thread_timer *timer, uint64_t cpu_ns) {
    if (cpu_ns <= timer->charged_until_ns) return 0;
    uint64_t elapsed_ns = cpu_ns - timer->charged_until_ns;
    timer->charged_until_ns = cpu_ns;
    FETCH_ADD(store_header->cpu_charged_ns, elapsed_ns);
    return elapsed_ns;
}

static void charge(void (*how)(struct thread *, struct metric *, uint64_t), struct thread *thread, uint64_t amount) {
    for (size_t i = 0; i < metric_count; i++) how(thread, metrics[i], amount);
}

static uint64_t take_user_time(struct thread_timer *timer, uint64_t cpu_ns) {
    if (cpu_ns < timer->due_ns) return 0;
    /* A gap of several periods means that the others ended in the kernel, unless we were resting. */
    uint64_t rested_ns = max_u64(timer->due_ns, timer->charged_until_ns) - timer->charged_until_ns;
    uint64_t elapsed_ns = take_elapsed(timer, cpu_ns), period = timer->user_period_ns;
    uint64_t user_ns = (rested_ns / period + 1) * period;
    if (elapsed_ns < user_ns + period / 2) user_ns = elapsed_ns;
    timer->kernel_ns += elapsed_ns - user_ns;
    return user_ns;
}

/* 0 unless this tick found the thread in the kernel on the program's business. */
static uint64_t take_kernel_time(struct thread_timer *timer, uint64_t cpu_ns, uintptr_t pc) {
    uint64_t user_ticks_ns = clock_ns(USER_TICKS_CLOCK), kernel_ticks_ns = clock_ns(TICKS_CLOCK) - user_ticks_ns;
    if (kernel_ticks_ns == timer->kernel_ticks_ns) return 0;
    timer->kernel_ticks_ns = kernel_ticks_ns;
    /* Many ticks fall while the kernel delivers our own signal, and then the program has not moved on. */
    if (pc == timer->user_pc && cpu_ns < timer->user_cpu_ns + timer->user_period_ns) return 0;
    /* Whole periods only, so that the next sample in user mode still finds its own. */
    cpu_ns = max_u64(cpu_ns, timer->charged_until_ns);
    cpu_ns -= (cpu_ns - timer->charged_until_ns) % timer->user_period_ns;
    uint64_t kernel_ns = timer->kernel_ns + (cpu_ns > timer->due_ns ? take_elapsed(timer, cpu_ns) : 0);
    timer->kernel_ns = 0;
    return kernel_ns;
}

static void on_signal(struct thread *thread, void *state, const siginfo_t *info) {
    struct thread_timer *timer = state;
    bool is_tick = info->si_code == SI_TIMER && info->si_value.sival_ptr == timer;
    uint64_t cpu_ns = thread->interruption.cpu_ns;
    if (timer->user_clock.ring) {
        uintptr_t pc = machine_program_counter(thread->interruption.registers);
        uint64_t user_ns = 0;
        if (overflow_take(&timer->user_clock)) {
            timer->user_pc = pc;
            timer->user_cpu_ns = cpu_ns;
            user_ns = take_user_time(timer, cpu_ns);
        }
        uint64_t kernel_ns = is_tick ? take_kernel_time(timer, cpu_ns, pc) : 0;
        if (user_ns || kernel_ns) charge(sample_charge, thread, user_ns + kernel_ns);
        /* Whoever asks for such a rate accepts more overhead. */
        if (user_ns) timer->due_ns = timer->charged_until_ns + rest_ns(thread, timer) / 2;
    } else if (is_tick) {
        charge(sample_charge, thread, take_elapsed(timer, cpu_ns));
        schedule(thread, timer, cpu_ns);
    }
}

static void open_user_clock(struct thread_timer *timer) {
    /* It cannot be changed without a descriptor, so it is set a little off, where no program's rhythm is. */
    timer->user_period_ns = period_ns - period_ns / 100 - random_below(timer, period_ns / 50);
    struct overflow_kind kind = {PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK, .period = timer->user_period_ns};
    int error = overflow_open(&timer->user_clock, &kind);
    if (error) add_note("a thread got no perf event, so it was sampled only at the kernel's tick", error);
}

static void start_thread(struct thread *thread, void *state) {
    struct thread_timer *timer = state;
    timer->random = thread->record->start_ns ^ (uint64_t)thread->tid << 32;
    /* The main thread's clock has run through earlier programs and the loader: settle_process accounts for those. */
    timer->charged_until_ns = thread->index ? 0 : clock_ns(CLOCK_THREAD_CPUTIME_ID);
    charge(sample_charge_unsampled, thread, 0);
    if (above_tick) open_user_clock(timer);

    timer->id = cpu_timer_create(SAMPLE_SIGNAL, timer);
    uint64_t delay_ns = 1 + random_below(timer, period_ns);
    timer->due_ns = timer->charged_until_ns + delay_ns;
    long result = timer->id < 0 ? timer->id : arm(timer, delay_ns);
    if (result) add_note("a thread got no timer, so its time is <unsampled>; try raising `ulimit -i`", (int)-result);
}

static void stop_thread(struct thread *thread, void *state) {
    (void)thread;
    struct thread_timer *timer = state;
    overflow_close(&timer->user_clock);
    if (timer->id >= 0) SYS(timer_delete, timer->id);
}

/* The time since the last sample is left for the next one if the exec fails, and for settle_process if not. */
static void on_exec(struct thread *thread, void *state, bool starting) {
    struct thread_timer *timer = state;
    if (starting) charge(sample_charge_unsampled, thread, timer->kernel_ns);
    timer->kernel_ns = 0;
}

static void settle_thread(struct thread *thread, void *state) {
    struct thread_timer *timer = state;
    charge(sample_charge_unsampled, thread, timer->kernel_ns + take_elapsed(timer, clock_ns(thread_cpu_clock(thread))));
    timer->kernel_ns = 0;
}

/* What no thread accounts for: loading the program, the kernel's work of ending threads, and threads that glibc
 * started by itself. */
static void settle_process(struct thread *main_thread) {
    struct thread_timer process = {.charged_until_ns = LOAD(store_header->cpu_charged_ns)};
    charge(sample_charge_unsampled, main_thread, take_elapsed(&process, clock_ns(CLOCK_PROCESS_CPUTIME_ID)));
}

SOURCE(source) = {
    .state_bytes = sizeof(struct thread_timer),
    .configure = configure,
    .start_thread = start_thread,
    .stop_thread = stop_thread,
    .settle_thread = settle_thread,
    .settle_process = settle_process,
    .on_signal = on_signal,
    .on_exec = on_exec,
};
