/* Instrumented functions as a source of events. All but `configure` and `on_library` may run in a signal handler. */
#include <string.h>
#include <sys/mman.h>

#include "calls/destinations.h"
#include "calls/entries.h"
#include "calls/timing.h"
#include "calls/verdicts.h"
#include "core/call_steps.h"
#include "core/settings.h"
#include "core/source.h"
#include "core/text.h"

enum { FIRST_DEPTH = 64 };

THREAD_LOCAL struct calls *own_calls;

struct thread_state {
    struct calls *calls;
    uint64_t sampled_cpu_ns; /* at the last sample */
};

static struct label overhead_label = {.name = "<overhead>"};
static uintptr_t hook_address; /* in libhpcscope-calls.so */

static bool configure(char **environment) {
    verdicts_configure(environment);
    return setting(environment, "HPCSCOPE_CALLS");
}

/* Libraries come in the order in which the loader searches them. */
static void on_library(const struct library *library) {
    static bool has_noted;
    verdicts_check_modules();
    void *hook = hook_address ? NULL : library_symbol(library, "__cyg_profile_func_enter");
    if (hook && library_symbol(library, "hpcscope_excluded_functions")) {
        hook_address = (uintptr_t)hook;
    } else if (hook && !has_noted && !text_after(library->soname, "libc.so", strlen("libc.so"))) {
        has_noted = true;
        add_note("the program has its own __cyg_profile_func_enter, so CALLS cannot count its functions; "
                 "leave that out, or move it to a shared library",
                 0);
    }
}

static void start_clock(struct calls *self) {
    self->open->destination.account = &self->no_account;
    self->measured_ns = measured_ns(now_ns());
}

/* A forked child is in its parent's functions, and goes on with their time. Their visits are the parent's. */
static void start_thread(struct thread *thread, void *state) {
    struct calls *self = own_calls;
    if (!self) return;
    destinations_forget(self);
    struct activation *open = self->open, *top = self->top, *last = self->last;
    SYS(madvise, self, sizeof *self, MADV_DONTNEED);
    if (self->thread) memset(self, 0, sizeof *self); /* its memory is locked */
    self->thread = thread;
    self->open = open;
    self->top = top;
    self->last = last;
    destinations_inherit(self);
    start_clock(self);
    ((struct thread_state *)state)->calls = self;
}

static void stop_thread(struct thread *thread, void *state) {
    (void)thread;
    struct calls *self = own_calls;
    if (!self) return;
    if (self->busy_at) timing_repair(self);
    if (self->top > self->open) timing_end(self, self->open);
    stream_close(&self->trace.stream);
    destinations_forget(self);
    own_calls = ((struct thread_state *)state)->calls = NULL;
    SYS(munmap, self->open, (size_t)(self->last - self->open + 1) * sizeof *self->open);
    SYS(munmap, self, sizeof *self);
}

static void settle_thread(struct thread *thread, void *state) {
    struct calls *self = ((struct thread_state *)state)->calls;
    if (!self || LOAD(self->busy_at)) return;
    if (thread == current_thread)
        timing_advance(self);
    else
        timing_charge(self, measured_ns(now_ns()));
}

static void on_exec(struct thread *thread, void *state, bool starting) {
    if (starting) settle_thread(thread, state);
}

static bool is_in_hooks_library(uintptr_t pc) {
    const struct module *module = hook_address ? module_at(hook_address, &(bool){false}) : NULL;
    return module && pc >= module->code_start && pc < module->code_end;
}

static bool is_in_hooks(const struct calls *self, const ucontext_t *registers) {
    uintptr_t pc = machine_program_counter(registers);
    if (self->busy_at && !frame_is_gone(self, self->busy_at + 1, machine_stack_pointer(registers))) return true;
    return entries_hold(pc) || is_in_hooks_library(pc) || is_in_hooks_library(machine_stub_target(pc));
}

/* Takes a sample in the hooks away from the program. Any other keeps the time of a long visit up to date, for a process
 * that is inspected or killed, and ends the visits that have been jumped out of. */
static void before_signal(struct thread *thread, void *argument, const siginfo_t *info) {
    (void)info;
    struct thread_state *state = argument;
    struct calls *self = state->calls;
    uint64_t cpu_ns = thread->interruption.cpu_ns, before_ns = state->sampled_cpu_ns;
    state->sampled_cpu_ns = cpu_ns;
    if (!self) return;
    if (is_in_hooks(self, thread->interruption.registers)) {
        if (!is_measuring(thread->interruption.time_ns)) return;
        thread->interruption.context = tree_child(&thread->tree, 0, frame_of_label(&overhead_label));
        thread->interruption.is_recorded = true;
        if (before_ns) thread->record->overhead_ns += cpu_ns - before_ns;
        return;
    }
    if (self->busy_at) return;
    uintptr_t sp = machine_stack_pointer(thread->interruption.registers);
    struct activation *outer = self->top;
    while (outer > self->open && frame_is_gone(self, outer->cfa + 1, sp) && outer->cfa > outer->sp + 1) outer--;
    if (outer != self->top)
        timing_end(self, outer);
    else
        timing_advance(self);
}

SOURCE(source) = {
    .state_bytes = sizeof(struct thread_state),
    .configure = configure,
    .start_thread = start_thread,
    .stop_thread = stop_thread,
    .settle_thread = settle_thread,
    .before_signal = before_signal,
    .on_exec = on_exec,
    .on_library = on_library,
};

static void first_use_errand(void *thread) {
    if (own_calls) return;
    struct calls *self = sys_allocate(sizeof *self);
    struct activation *open = self ? sys_allocate(FIRST_DEPTH * sizeof *open) : NULL;
    if (!open) {
        if (self) SYS(munmap, self, sizeof *self);
        current_thread->record->dropped_samples++;
        return;
    }
    SYS(munlock, self, sizeof *self); /* as in thread_create */
    self->thread = thread;
    self->open = self->top = open;
    self->last = open + FIRST_DEPTH - 1;
    start_clock(self);
    own_calls = self;
    STORE(((struct thread_state *)source_state(&source, thread))->calls, self);
}

void calls_first_use(void) {
    static bool has_noted;
    if (!source.active) return;
    if (current_thread)
        call_errand(current_thread, first_use_errand, current_thread);
    else if (!thread_is_shims && !LOAD(has_noted) && !__atomic_exchange_n(&has_noted, true, __ATOMIC_RELAXED))
        add_note("CALLS lacks the visits of a thread that was not measured", 0);
}
