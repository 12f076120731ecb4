#include "core/sample.h"

#include "core/call.h"
#include "core/path.h"
#include "core/pause.h"
#include "core/settings.h"
#include "core/source.h"

static struct label unsampled_label = {.name = "<unsampled>"};
static struct label off_cpu_label = {.name = "<off-cpu>"};

uint32_t sample_off_cpu_context(struct thread *thread) {
    return tree_child(&thread->tree, 0, frame_of_label(&off_cpu_label));
}

void sample_charge_unsampled(struct thread *thread, struct metric *metric, uint64_t amount) {
    uint32_t context = tree_child(&thread->tree, 0, frame_of_label(&unsampled_label));
    if (context) tree_add(&thread->tree, context, metric, is_measuring(now_ns()) ? amount : 0, 0);
}

void sample_trace(struct thread *thread, uint32_t context, uint64_t time_ns) {
    struct hs_sample sample = {time_ns / 1000, context};
    if (settings.trace) THREAD_TRACE(thread, &thread->samples, HS_BLOCK_SAMPLES, sample);
}

static uint32_t record_interruption(struct thread *thread) {
    uint32_t context = path_of_interruption(thread, thread->interruption.registers);
    if (!context) return 0;
    thread->record->last_context = context;
    thread->record->last_ns = thread->interruption.time_ns;
    sample_trace(thread, context, thread->interruption.time_ns);
    return context;
}

void sample_charge(struct thread *thread, struct metric *metric, uint64_t amount) {
    if (!is_measuring(thread->interruption.time_ns)) return;
    bool is_first = !thread->interruption.is_recorded;
    if (is_first) thread->interruption.context = record_interruption(thread);
    thread->interruption.is_recorded = true;
    uint32_t context = thread->interruption.context;
    if (context && tree_add(&thread->tree, context, metric, amount, metric->sampled)) return;
    thread->record->dropped_samples += is_first;
    sample_charge_unsampled(thread, metric, amount);
}

void sample_take(const siginfo_t *info, const ucontext_t *registers) {
    /* A sample that is skipped is not lost: sources charge all that has built up since their last one. */
    struct thread *thread = current_thread;
    if (!thread) return;
    call_forget_if_left(thread, machine_stack_pointer(registers));
    if (!thread_claim(thread)) return;
    thread->interruption.registers = registers;
    thread->interruption.time_ns = now_ns();
    thread->interruption.cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    thread->interruption.is_recorded = false;
    FOR_SOURCES_WITH(before_signal, source) source->before_signal(thread, source_state(source, thread), info);
    FOR_SOURCES_WITH(on_signal, source) source->on_signal(thread, source_state(source, thread), info);
    thread->interruption.registers = NULL;
    /* A long time may include preemption, and is worth a look at the CPU clock. */
    enum { LONG_NS = 100000 };
    uint64_t spent_ns = now_ns() - thread->interruption.time_ns;
    if (spent_ns > LONG_NS) spent_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - thread->interruption.cpu_ns;
    thread->record->overhead_ns += spent_ns;
    thread_unclaim(thread);
}
