/* Context switches, from getrusage: a signal for each would end every sleep. They are read at samples and at the end of
 * wrapped calls. All but `configure` may run in a signal handler. */
#include <sys/resource.h>

#include "core/pause.h"
#include "core/sample.h"
#include "core/settings.h"
#include "core/source.h"
#include "core/text.h"

static char name[32];
static struct metric switches = {.name = name, .description = "Times that a thread waited or was preempted"};

struct switch_counts {
    uint64_t waits, preemptions;
};

static bool configure(char **environment) {
    const char *spelling = setting(environment, "HPCSCOPE_SWITCHES");
    struct text text = TEXT_IN(name);
    text_add(&text, spelling ? spelling : "");
    return spelling;
}

/* Those since the last call. The kernel tells only the thread itself. */
static struct switch_counts take(const struct thread *thread, struct switch_counts *seen) {
    struct rusage usage = {0};
    if (SYS(gettid) != thread->tid || SYS(getrusage, RUSAGE_THREAD, &usage) != 0) return (struct switch_counts){0};
    struct switch_counts before = *seen;
    *seen = (struct switch_counts){(uint64_t)usage.ru_nvcsw, (uint64_t)usage.ru_nivcsw};
    return (struct switch_counts){seen->waits - before.waits, seen->preemptions - before.preemptions};
}

/* Charges the waits, and returns the preemptions. */
static uint64_t charge_waits(struct thread *thread, struct switch_counts *seen) {
    struct switch_counts counts = take(thread, seen);
    if (counts.waits && is_measuring(now_ns())) {
        uint32_t context = thread->record->call_context ? thread->record->call_context : sample_off_cpu_context(thread);
        if (!context || !tree_add(&thread->tree, context, &switches, counts.waits, 0))
            sample_charge_unsampled(thread, &switches, counts.waits);
    }
    return counts.preemptions;
}

static void start_thread(struct thread *thread, void *state) {
    take(thread, state);
    sample_charge_unsampled(thread, &switches, 0);
}

static void on_signal(struct thread *thread, void *state, const siginfo_t *info) {
    (void)info;
    uint64_t preemptions = charge_waits(thread, state);
    if (preemptions) sample_charge(thread, &switches, preemptions);
}

static void settle_call(struct thread *thread, void *state) {
    struct switch_counts *seen = state;
    uint64_t preemptions = charge_waits(thread, seen);
    seen->preemptions -= preemptions; /* they most likely came before the call: the next sample gets them */
}

static void settle_thread(struct thread *thread, void *state) {
    sample_charge_unsampled(thread, &switches, charge_waits(thread, state));
}

static void on_exec(struct thread *thread, void *state, bool starting) {
    if (starting) settle_thread(thread, state);
}

SOURCE(source) = {
    .state_bytes = sizeof(struct switch_counts),
    .configure = configure,
    .start_thread = start_thread,
    .settle_thread = settle_thread,
    .settle_call = settle_call,
    .on_signal = on_signal,
    .on_exec = on_exec,
};
