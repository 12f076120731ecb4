/* An entry finds its destination in the first of three ways that works: by a shortcut, by walking its route, or in an
 * errand that unwinds. Everything here may run in a signal handler. */
#include "calls/entries.h"

#include "calls/destinations.h"
#include "calls/hooks.h"
#include "calls/timing.h"
#include "calls/verdicts.h"
#include "core/call_steps.h"
#include "core/process.h"
#include "core/text.h"

#define IN_HOOKS __attribute__((section("call_hooks")))
extern const char hooks_start[] __asm__("__start_call_hooks") __attribute__((visibility("hidden")));
extern const char hooks_end[] __asm__("__stop_call_hooks") __attribute__((visibility("hidden")));

bool entries_hold(uintptr_t pc) { return pc >= (uintptr_t)hooks_start && pc < (uintptr_t)hooks_end; }

struct errand {
    struct calls *self;
    const struct arrival *arrival;
    struct registers here;
    struct route route;
    struct destination destination; /* without an account if the visit is not to be recorded */
    bool interrupts_hook;
};

static inline void set_busy(struct calls *self, uintptr_t sp) {
    STORE(self->busy_at, sp);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
}

static bool claim(const struct errand *errand) {
    struct thread *thread = errand->self->thread;
    call_forget_if_left(thread, errand->arrival->sp);
    if (thread_claim(thread)) return true;
    thread->record->dropped_samples++;
    return false;
}

static bool deepen(struct calls *self) {
    size_t depth = calls_depth(self), count = (size_t)(self->last - self->open) + 1, bytes = count * sizeof *self->open;
    struct activation *open = sys_allocate(2 * bytes);
    if (!open) return false;
    memcpy(open, self->open, bytes);
    SYS(munmap, self->open, bytes);
    self->open = open;
    self->top = open + depth;
    self->last = open + 2 * count - 1;
    return true;
}

/* The wait for a module's verdicts is none of the program's time. */
static bool is_excluded(struct calls *self, const struct arrival *arrival) {
    if (verdict_is_ready(arrival->function)) return verdict_excludes(arrival->function, arrival->pc);
    timing_advance(self);
    bool excluded = verdict_excludes(arrival->function, arrival->pc);
    self->measured_ns = measured_ns(now_ns());
    return excluded;
}

static void learn_errand(void *argument) {
    struct errand *errand = argument;
    struct calls *self = errand->self;
    if (is_excluded(self, errand->arrival) || !claim(errand)) return;
    if (self->top < self->last || deepen(self)) {
        route_find(self, errand->arrival, true, &errand->route);
        errand->destination = destination_learn(self, errand->arrival, &errand->route, &errand->here);
    } else {
        self->thread->record->dropped_samples++;
    }
    thread_unclaim(self->thread);
}

static inline uint64_t shortcut_key(const struct calls *self, const struct arrival *arrival) {
    const struct activation *top = self->top;
    uint64_t outer = top->seed + (top->sp - arrival->sp) * 0xa0761d6478bd642f + destinations_variant(self->thread);
    return hash_mix(hash_mix(outer, arrival->pc), arrival->call_site ^ arrival->function << 17);
}

static inline struct shortcut *shortcut_home(struct calls *self, uint64_t key) {
    return &self->shortcuts[key >> (64 - SHORTCUT_BITS)];
}

static inline bool leads_here(const struct shortcut *shortcut, uint64_t key, uintptr_t sp) {
    if (shortcut->key != key) return false;
    for (const struct stack_check *check = shortcut->checks; check < shortcut->checks + shortcut->check_count; check++)
        if ((uint32_t)stack_word(sp + check->offset) != check->word) return false;
    return true;
}

/* A key has two slots, and the newer shortcut is in the first. */
static void add_shortcut(struct calls *self, const struct arrival *arrival, const struct route *route,
                         const struct activation *entered) {
    if (route->check_count > MOST_CHECKS || route->cfa - arrival->sp > UINT32_MAX) return;
    uint64_t key = shortcut_key(self, arrival);
    struct shortcut *home = shortcut_home(self, key);
    uint64_t older_key = home->key;
    STORE(home[0].key, 0);
    STORE(home[1].key, 0);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    home[1] = home[0];
    STORE(home[1].key, older_key);
    home->seed = entered->seed;
    home->destination = entered->destination;
    home->frame_bytes = (uint32_t)(route->cfa - arrival->sp);
    home->check_count = route->check_count;
    for (uint32_t index = 0; index < route->check_count; index++) home->checks[index] = route->checks[index];
    STORE(home->key, key);
}

static inline struct activation activation_of(const struct arrival *arrival, uintptr_t cfa, uint64_t seed,
                                              struct destination destination) {
    return (struct activation){arrival->function, arrival->call_site, arrival->pc, arrival->sp, cfa, seed, destination};
}

__attribute__((noinline)) static void enter_by_route(struct calls *self, const struct arrival *arrival) {
    struct errand errand;
    struct route *route = &errand.route;
    route_find(self, arrival, false, route);
    bool is_ready = route->kind != ROUTE_NOT_CACHED && self->top < self->last;
    const struct destination *known = is_ready ? destination_known(self, arrival, route) : NULL;
    errand.destination = known ? *known : (struct destination){0};
    if (!known) {
        errand.self = self;
        errand.arrival = arrival;
        machine_registers_here(&errand.here);
        call_errand(self->thread, learn_errand, &errand);
        if (!errand.destination.account) return;
    }
    if (route->outer != self->top) timing_end(self, route->outer);
    /* A chain of inlined visits is part of the seed, so that no shortcut can lead round in a circle within a frame. */
    uint64_t chain = route->cfa == self->top->cfa ? self->top->seed : 0;
    uint64_t seed = hash_mix(hash_mix(chain, errand.destination.context), arrival->pc);
    self->top[1] = activation_of(arrival, route->cfa, seed, errand.destination);
    if (errand.destination.context)
        add_shortcut(self, arrival, route, self->top + 1);
    else
        self->thread->record->dropped_samples++;
    timing_begin(self);
}

static bool has_signal_frame(const struct unwinder *unwinder) {
    for (size_t index = 0; index < unwinder->count; index++) {
        frame code = frame_origin(unwinder->frames[index]);
        if (!frame_module_number(code) && text_after(((const struct label *)code)->name, "<signal>", sizeof "<signal>"))
            return true;
    }
    return unwinder->was_cut || unwind_is_partial(unwinder);
}

static void intrude_errand(void *argument) {
    struct errand *errand = argument;
    struct thread *thread = errand->self->thread;
    if (verdict_excludes(errand->arrival->function, errand->arrival->pc) || !claim(errand)) return;
    struct destination destination = destination_unwound(errand->self, errand->arrival, &errand->here);
    errand->interrupts_hook = has_signal_frame(&thread->unwinder);
    if (errand->interrupts_hook) destination.account->count += is_measuring(now_ns());
    thread_unclaim(thread);
}

/* Another hook seems to be at work. If this is a handler that interrupted it, the visit is counted and no more. If not,
 * a handler jumped out of it, and this returns true. */
__attribute__((noinline)) static bool takes_over(struct calls *self, const struct arrival *arrival, uintptr_t sp) {
    if (!stack_holds(&self->thread->unwinder.walk.stack, sp) || !frame_is_gone(self, self->busy_at, sp)) {
        if (!arrival) return false;
        struct errand errand = {.self = self, .arrival = arrival, .interrupts_hook = true};
        machine_registers_here(&errand.here);
        call_errand(self->thread, intrude_errand, &errand);
        if (errand.interrupts_hook) return false;
    }
    set_busy(self, sp);
    timing_repair(self);
    return true;
}

/* Out of line, so that the usual entry can keep its arrival in registers. */
IN_HOOKS __attribute__((noinline)) static void enter_slowly(uintptr_t function, uintptr_t call_site, uintptr_t pc,
                                                            uintptr_t sp, uintptr_t fp) {
    struct arrival arrival = {function, call_site, pc, sp, fp};
    if (!own_calls) calls_first_use();
    struct calls *self = own_calls;
    if (!self || (LOAD(self->busy_at) && !takes_over(self, &arrival, sp))) return;
    set_busy(self, sp);
    enter_by_route(self, &arrival);
    set_busy(self, 0);
}

IN_HOOKS void hpcscope_calls_enter(uintptr_t function, uintptr_t call_site, uintptr_t pc, uintptr_t sp, uintptr_t fp) {
    if (!process_has_file()) return;
    struct calls *self = own_calls;
    if (__builtin_expect(self && !LOAD(self->busy_at), 1)) {
        set_busy(self, sp);
        const struct arrival arrival = {function, call_site, pc, sp, fp};
        uint64_t key = shortcut_key(self, &arrival);
        const struct shortcut *shortcut = shortcut_home(self, key);
        if (self->top < self->last && (leads_here(shortcut, key, sp) || leads_here(++shortcut, key, sp))) {
            self->top[1] = activation_of(&arrival, sp + shortcut->frame_bytes, shortcut->seed, shortcut->destination);
            timing_begin(self);
            set_busy(self, 0);
            return;
        }
        set_busy(self, 0);
    }
    enter_slowly(function, call_site, pc, sp, fp);
}

/* The visits that lie below the stack pointer are over. If the function is not in the frame above, its entry was not
 * recorded. */
__attribute__((noinline)) static void exit_out_of_turn(struct calls *self, uintptr_t function, uintptr_t sp) {
    struct activation *outer = self->top;
    while (outer > self->open && frame_is_gone(self, outer->cfa, sp)) outer--;
    for (struct activation *one = outer; one > self->open && one->cfa == outer->cfa; one--) {
        if (one->function != function) continue;
        outer = one - 1;
        break;
    }
    if (outer != self->top) timing_end(self, outer);
}

IN_HOOKS void hpcscope_calls_exit(uintptr_t function, uintptr_t call_site, uintptr_t pc, uintptr_t sp) {
    if (!process_has_file()) return;
    struct calls *self = own_calls;
    if (!self || (__builtin_expect(LOAD(self->busy_at), 0) && !takes_over(self, NULL, sp))) return;
    set_busy(self, sp);
    /* A function that jumps to this hook has given up its frame already. */
    sp -= pc == call_site;
    struct activation *top = self->top;
    if (__builtin_expect(top->function == function && sp < top->cfa, 1))
        timing_end(self, top - 1);
    else
        exit_out_of_turn(self, function, sp);
    set_busy(self, 0);
}
