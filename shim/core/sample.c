#include "core/sample.h"

#include "core/settings.h"
#include "core/source.h"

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
static struct label unsampled_label = {.name = "<unsampled>"};

void sample_charge_unsampled(struct thread *thread, struct metric *metric, uint64_t amount) {
    uint32_t context = tree_child(&thread->tree, 0, frame_of_label(&unsampled_label));
    if (context) tree_add(&thread->tree, context, metric, amount, 0);
}

static uint32_t record_interruption(struct thread *thread) {
    unwind_interrupted(&thread->unwinder, thread->interruption.registers);
    uint32_t context = tree_path(&thread->tree, &thread->unwinder);
    if (!context) return 0;
    struct hs_sample sample = {thread->interruption.time_ns, context};
    thread->record->last_context = context;
    thread->record->last_ns = sample.time_ns;
    if (settings.trace && !trace_append(&thread->samples, HS_BLOCK_SAMPLES, thread->index, &sample, sizeof sample))
        thread->record->dropped_trace_records++;
    return context;
}

void sample_charge(struct thread *thread, struct metric *metric, uint64_t amount) {
    uint32_t *context = &thread->interruption.context;
    if (!*context) *context = record_interruption(thread);
    if (*context && tree_add(&thread->tree, *context, metric, amount, 1)) return;
    thread->record->dropped_samples++;
    sample_charge_unsampled(thread, metric, amount);
}

static void on_signal(int number, siginfo_t *info, void *registers) {
    if (info->si_code == SI_TKILL) {
        signal_handler *handler = LOAD(glibc_handler);
        if (handler) handler(number, info, registers);
        return;
    }
    /* A sample that is skipped is not lost: sources charge all that has built up since their last one. */
    struct thread *thread = current_thread;
    if (!thread || !thread_claim(thread)) return;
    thread->interruption.registers = registers;
    thread->interruption.time_ns = now_ns();
    thread->interruption.context = 0;
    FOR_SOURCES_WITH(on_signal, source) source->on_signal(thread, source_state(source, thread), info);
    thread->interruption.registers = NULL;
    thread->record->overhead_ns += now_ns() - thread->interruption.time_ns;
    thread_unclaim(thread);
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

void sample_signal_reclaim(void) {
    if (!LOAD(installed) || LOAD(glibc_handler)) return;
    struct kernel_action action = {0};
    SYS(rt_sigaction, SAMPLE_SIGNAL, NULL, &action, sizeof action.mask);
    if (action.handler == on_signal) return;
    if ((uintptr_t)action.handler > (uintptr_t)SIG_IGN) STORE(glibc_handler, action.handler);
    enum { OWN_FLAGS = SA_SIGINFO | SA_RESTART | SA_ONSTACK };
    action = (struct kernel_action){.handler = on_signal, .mask = ~(signal_mask)0, RETURN_FROM_SIGNAL};
    SYS(rt_sigaction, SAMPLE_SIGNAL, &action, NULL, sizeof action.mask);
}

void sample_signal_install(void) {
    installed = true;
    sample_signal_reclaim();
}
