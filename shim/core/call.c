#include "core/call.h"

#include "core/call_steps.h"
#include "core/process.h"
#include "core/source.h"

/* The program's handlers can interrupt a wrapper anywhere, and never come back. So out here the shim only looks things
 * up, and whatever changes a structure goes through call_errand. */
struct errand {
    struct thread *thread;
    const struct registers *registers;
    const void *address;
    frame *code;
    uint32_t context;
};

void call_errand(struct thread *thread, void (*function)(void *), void *argument) {
    /* A child of vfork or clone may share the thread's memory, and so would share that stack. */
    if (SYS(gettid) == thread->tid) signal_stack_run(&thread->signal_stack, function, argument);
}

static void unwind_errand(void *argument) {
    struct errand *errand = argument;
    errand->context = path_of_call(errand->thread, errand->registers, errand->address);
}

uint32_t call_unwind(struct thread *thread, const struct registers *here, const void *call_site) {
    struct errand errand = {.thread = thread, .registers = here, .address = call_site};
    call_errand(thread, unwind_errand, &errand);
    return errand.context;
}

uint32_t call_context(struct thread *thread, const void *call_site) { return call_context_here(thread, call_site); }

static void child_errand(void *argument) {
    struct errand *errand = argument;
    struct rule rule = {.code = LOAD(*errand->code)};
    if (errand->address) rule_at((uintptr_t)errand->address, true, &(bool){false}, &rule);
    STORE(*errand->code, rule.code);
    if (rule.code) errand->context = tree_child(&errand->thread->tree, errand->context, rule.code);
}

uint32_t call_add_function(struct thread *thread, uint32_t caller, const void *function, frame *code) {
    if (function && caller == thread->unwinder.stand_in) return caller;
    struct errand errand = {.thread = thread, .address = function, .code = code, .context = caller};
    call_errand(thread, child_errand, &errand);
    return errand.context;
}

static void settle_call(void *argument) {
    struct thread *thread = argument;
    if (!thread_claim(thread)) return;
    FOR_SOURCES_WITH(settle_call, source) source->settle_call(thread, source_state(source, thread));
    thread_unclaim(thread);
}

static void count_overhead(struct thread *thread, uint64_t spent_ns) {
    enum { SURELY_PREEMPTED_NS = 700000 };
    if (spent_ns < SURELY_PREEMPTED_NS) thread->record->overhead_ns += spent_ns;
}

/* One system call, where settling takes four. Most calls that are not very short were still on the CPU throughout. */
static bool has_waited(struct thread *thread, uint64_t now) {
    uint64_t lead_ns = now - clock_ns(CLOCK_THREAD_CPUTIME_ID);
    if (lead_ns - thread->call_lead_ns + SHORTEST_WAIT_NS < (uint64_t)2 * SHORTEST_WAIT_NS) return false;
    thread->call_lead_ns = lead_ns;
    return true;
}

static bool anyone_settles_calls(void) {
    FOR_SOURCES_WITH(settle_call, source) return true;
    return false;
}

void call_settle_long(struct thread *thread, uint64_t now) {
    if (!anyone_settles_calls()) return;
    if (has_waited(thread, now)) call_errand(thread, settle_call, thread);
    count_overhead(thread, now_ns() - now);
}

bool call_was_left(const struct thread *thread, const struct call *call, uintptr_t sp) {
    const struct stack *stack = &thread->unwinder.walk.stack;
    if (sp >= (uintptr_t)call && stack_holds(stack, sp) && stack_holds(stack, (uintptr_t)call)) return true;
    uintptr_t seal = 0;
    return !memory_copy(&seal, (uintptr_t)&call->seal, sizeof seal) || seal != call_seal(call);
}

void call_forget_if_left(struct thread *thread, uintptr_t sp) {
    uintptr_t claim = LOAD(thread->claim);
    if (claim > CLAIM_UNINTERRUPTIBLE && call_was_left(thread, (const struct call *)claim, sp)) thread_unclaim(thread);
    if (thread->call && call_was_left(thread, thread->call, sp)) {
        settle_call(thread);
        call_set(thread, NULL, 0, 0, 0);
    }
}

static void interrupt_errand(void *argument) {
    const struct call *call = argument;
    call_forget_if_left(call->thread, (uintptr_t)call);
    if (call->thread->call) settle_call(call->thread);
}

void call_interrupt(struct call *call) { call_errand(call->thread, interrupt_errand, call); }

bool call_is_tracked(const struct call *call) {
    return call->thread && call->thread == current_thread && call->epoch == store_epoch && process_has_file();
}

void hpcscope_call_enter(struct call *call, const void *function, frame *code, const void *call_site) {
    if (!(call->thread = current_thread && process_has_file() ? current_thread : NULL)) return;
    uint64_t began_ns = now_ns();
    call->epoch = store_epoch;
    if (!call_claim(call)) {
        call->thread = NULL;
        return;
    }
    uint32_t context = call_locate(call->thread, function, code, call_site);
    uint64_t now = now_ns();
    call_begin(call, context, now);
    count_overhead(call->thread, now - began_ns);
    thread_unclaim(call->thread);
}

void hpcscope_call_leave(struct call *call) {
    if (!call_is_tracked(call)) return;
    call_end(call, now_ns());
    *(volatile uintptr_t *)&call->seal = 0;
}
