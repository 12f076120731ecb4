/* REALTIME's time off the CPU. A signal would end a sleep early, so a waiting thread gets none: whatever the wall clock
 * has gained on its CPU clock is charged afterwards, to the wrapped call that it was in or else to <off-cpu>.
 * All but `configure` may run in a signal handler. */
#include "core/pause.h"
#include "core/sample.h"
#include "core/settings.h"
#include "core/source.h"
#include "timers/metrics.h"

static uint64_t period_ns;

struct thread_waits {
    uint64_t lead_ns; /* of the wall clock over the CPU clock, as far as it has been charged */
    uint64_t wall_ns, measured_ns;
    uint64_t unsampled_ns;
};

static bool configure(char **environment) {
    period_ns = setting_number(environment, "HPCSCOPE_PERIOD_NS");
    return setting(environment, "HPCSCOPE_REALTIME");
}

static bool add(struct thread *thread, uint32_t context, uint64_t amount_ns, bool is_sample) {
    return context && tree_add(&thread->tree, context, &realtime_off_cpu, 0, 0) &&
           tree_add(&thread->tree, context, &realtime, amount_ns, is_sample) &&
           tree_add(&thread->tree, context, &realtime_off_cpu, amount_ns, 0);
}

/* A period's worth of waiting counts as a sample, and shows in the trace from its start to its end. */
static void charge(struct thread *thread, struct thread_waits *waits, uint32_t context, uint64_t amount_ns,
                   uint64_t end) {
    if (!amount_ns) return;
    bool is_sample = (waits->unsampled_ns += amount_ns) >= period_ns;
    if (is_sample) waits->unsampled_ns %= period_ns;
    if (!add(thread, context, amount_ns, is_sample)) {
        thread->record->dropped_samples += is_sample;
        add(thread, sample_off_cpu_context(thread), amount_ns, false);
    } else if (is_sample) {
        sample_trace(thread, context, end - amount_ns);
        sample_trace(thread, context, end);
    }
}

/* The part of a wait that falls in measured time, if it was spread evenly over a span. */
static uint64_t measured_part(uint64_t wait_ns, uint64_t span_ns, uint64_t measured_from, uint64_t measured_until) {
    uint64_t measured = max_u64(measured_until, measured_from) - measured_from;
    return measured >= span_ns ? wait_ns : (uint64_t)((double)wait_ns * (double)measured / (double)span_ns);
}

static void settle(struct thread *thread, void *state) {
    struct thread_waits *waits = state, before = *waits;
    struct hs_thread *record = thread->record;
    uint64_t now = now_ns(), cpu_ns = clock_ns(thread_cpu_clock(thread));
    if (!cpu_ns) return; /* in a child of vfork */
    waits->lead_ns = max_u64(now - cpu_ns, before.lead_ns);
    waits->wall_ns = now;
    waits->measured_ns = measured_ns(now);

    uint64_t wait_ns = waits->lead_ns - before.lead_ns;
    uint32_t call = LOAD(record->call_context);
    uint64_t call_start = call ? min_u64(max_u64(record->call_start_ns, before.wall_ns), now) : now;
    uint64_t call_measured = call ? record->call_charged_ns : waits->measured_ns;
    uint64_t in_call_ns = min_u64(wait_ns, now - call_start);
    record->call_charged_ns = waits->measured_ns;
    charge(thread, waits, sample_off_cpu_context(thread),
           measured_part(wait_ns - in_call_ns, call_start - before.wall_ns, before.measured_ns, call_measured),
           call_start);
    charge(thread, waits, call, measured_part(in_call_ns, now - call_start, call_measured, waits->measured_ns), now);
}

static void start_thread(struct thread *thread, void *state) {
    uint64_t now = now_ns();
    *(struct thread_waits *)state =
        (struct thread_waits){now - clock_ns(thread_cpu_clock(thread)), now, measured_ns(now), 0};
    thread->record->call_charged_ns = measured_ns(now);
    thread->record->period_us = (uint32_t)(period_ns / 1000);
    add(thread, sample_off_cpu_context(thread), 0, false);
}

static void before_signal(struct thread *thread, void *state, const siginfo_t *info) {
    const struct thread_waits *waits = state;
    uint64_t lead_ns = thread->interruption.time_ns - thread->interruption.cpu_ns;
    if (info->si_code == SI_TIMER || lead_ns > waits->lead_ns + period_ns) settle(thread, state);
}

static void on_exec(struct thread *thread, void *state, bool starting) {
    if (starting) settle(thread, state);
}

SOURCE(source) = {
    .state_bytes = sizeof(struct thread_waits),
    .configure = configure,
    .start_thread = start_thread,
    .settle_thread = settle,
    .settle_call = settle,
    .before_signal = before_signal,
    .on_exec = on_exec,
};
