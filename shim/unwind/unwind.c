#include "unwind/unwind.h"

#include <string.h>

enum {
    EFFORT = 1024,
    /* With cached rules this is about a millisecond. The rest of a deeper stack is skipped, up to near its base. */
    MOST_STEPS = 200000,
    BASE_SEARCH_BYTES = 8192,
    /* The loader's entry code has no tables, and runs constructors from this close to the base of the stack. */
    ENTRY_FRAME_BYTES = 64,
};

static struct label partial_label = {.name = "<partial>"};
static struct label cut_label = {.name = "<cut>"};

void unwind_init(void) {
    modules_init();
    rules_init();
}

/* Of the frames beyond the inner ones, keeps the last `kept`. */
static void cut_middle(struct unwinder *unwinder, size_t kept) {
    frame *outer = unwinder->frames + INNER_FRAMES + 1;
    const frame *source = unwinder->frames + unwinder->count - kept;
    for (size_t i = 0; i < kept; i++) outer[i] = source[i];
    outer[-1] = frame_of_label(&cut_label);
    unwinder->count = INNER_FRAMES + 1 + kept;
    unwinder->was_cut = true;
}

static void add_frame(struct unwinder *unwinder, frame code) {
    if (unwinder->count == MOST_FRAMES) cut_middle(unwinder, OUTER_FRAMES);
    unwinder->frames[unwinder->count++] = code;
}

static void add_rule(struct unwinder *unwinder, const struct rule *rule) {
    if (!rule->code || (unwinder->fold_recursion && rule_function(rule) == unwinder->last_function)) return;
    unwinder->last_function = rule_function(rule);
    add_frame(unwinder, rule->code);
}

/* step_to_caller and add_rule for the usual frames, whose rules are cached and simple and which lie on the thread's own
 * stack. Stops before any other, and returns the number of steps. This loop is the cost of unwinding. */
static inline __attribute__((always_inline)) size_t follow_cached_rules(struct unwinder *unwinder,
                                                                        struct position *position, size_t most_steps) {
    const uintptr_t direct = unwinder->walk.stack.direct, direct_bytes = unwinder->walk.stack.direct_bytes;
    const uint32_t generation = LOAD(modules_generation);
    const frame fold_mask = unwinder->fold_recursion ? 0 : ~(frame)0;
    uintptr_t pc = 0, sp = position->registers.value[REGISTER_SP], fp = position->registers.value[REGISTER_FP];
    struct rule rule = position->rule, next;
    frame last_function = unwinder->last_function, *end = unwinder->frames + unwinder->count;
    size_t limit = min_u64(most_steps, MOST_FRAMES - unwinder->count), steps = 0;
    for (; steps < limit && rule.kind <= RULE_FROM_FP; steps++) {
        uintptr_t cfa = (rule.kind == RULE_FROM_FP ? fp : sp) + (uintptr_t)rule.cfa_offset;
        uintptr_t return_at = cfa + (uintptr_t)rule.return_slot * 8, fp_at = cfa + (uintptr_t)rule.fp_slot * 8;
        if (cfa <= sp || return_at - direct >= direct_bytes || fp_at - direct >= direct_bytes) break;
        uintptr_t return_address = machine_strip_return(stack_word(return_at));
        if (!rule_cache_find(rule_key(return_address, false), generation, &next)) break;
        if (rule.fp_slot) fp = stack_word(fp_at);
        pc = return_address;
        sp = cfa;
        rule = next;
        if (rule.code && (rule_function(&rule) ^ last_function) | fold_mask) {
            last_function = rule_function(&rule);
            *end++ = rule.code;
        }
    }
    if (steps) {
        registers_set(&position->registers, pc, sp, fp);
        position->rule = rule;
        unwinder->last_function = last_function;
        unwinder->count = (size_t)(end - unwinder->frames);
    }
    return steps;
}

static bool is_entry_code(const struct unwinder *unwinder, const struct position *position) {
    uintptr_t above_base = position->registers.value[REGISTER_SP] - unwinder->walk.stack.high;
    return unwinder->is_main_stack && above_base + ENTRY_FRAME_BYTES <= (uintptr_t)2 * ENTRY_FRAME_BYTES;
}

static bool skip_to_base(struct unwinder *unwinder, struct position *position) {
    uintptr_t from = unwinder->walk.stack.high - BASE_SEARCH_BYTES;
    if (position->registers.value[REGISTER_SP] >= from) return true;
    if (!guess_caller(&unwinder->walk, position, from)) return false;
    if (unwinder->count > INNER_FRAMES) {
        cut_middle(unwinder, 0);
    } else {
        add_frame(unwinder, frame_of_label(&cut_label));
        unwinder->last_function = 0;
    }
    return true;
}

/* Walks to the root. The first `exact_steps` keep track of all registers. If more would have to, says how many. */
static inline __attribute__((always_inline)) enum step walk_up(struct unwinder *unwinder, struct position *position,
                                                               size_t *exact_steps) {
    struct walk *walk = &unwinder->walk;
    unwinder->count = unwinder->last_function = unwinder->was_cut = 0;
    stack_trust_from(&walk->stack, position->registers.value[REGISTER_SP]);
    const struct registers *start = &position->registers;
    if (!rule_cache_find(rule_key(start->pc, start->interrupted), LOAD(modules_generation), &position->rule) &&
        !position_find_rule(walk, position))
        return STEP_FAILED;

    for (size_t steps = 0;; steps++) {
        add_rule(unwinder, &position->rule);
        bool exact = steps < *exact_steps;
        if (!exact) steps += follow_cached_rules(unwinder, position, steps < MOST_STEPS ? MOST_STEPS - steps : 0);
        if (position->rule.kind == RULE_ROOT) return STEP_AT_ROOT;
        if (steps == MOST_STEPS) {
            if (!skip_to_base(unwinder, position)) return STEP_FAILED;
            add_rule(unwinder, &position->rule);
        }
        enum step outcome = step_to_caller(walk, position, exact);
        if (outcome == STEPPED) continue;
        if (outcome == STEP_AT_ROOT || is_entry_code(unwinder, position)) return STEP_AT_ROOT;
        if (outcome == STEP_LACKS_REGISTER && !exact && steps < (size_t)walk->effort_left / 2) {
            *exact_steps = steps + 1;
            return STEP_LACKS_REGISTER;
        }
        if (!guess_caller(walk, position, position->registers.value[REGISTER_SP])) return STEP_FAILED;
    }
}

static void begin_walk(struct walk *walk) {
    walk->list_is_fresh = false;
    walk->effort_left = EFFORT;
    walk->stack.window.start = 0;
}

static void finish_path(struct unwinder *unwinder, enum step outcome) {
    if (outcome != STEP_AT_ROOT || !unwinder->count) add_frame(unwinder, frame_of_label(&partial_label));
    /* A fixed number of outer frames, so that stacks of different depths share their contexts. */
    if (unwinder->was_cut && unwinder->count > INNER_FRAMES + 1 + OUTER_FRAMES) cut_middle(unwinder, OUTER_FRAMES);
}

void unwind_interrupted(struct unwinder *unwinder, const ucontext_t *context) {
    struct position position;
    size_t exact_steps = 0;
    enum step outcome;
    begin_walk(&unwinder->walk);
    do {
        machine_registers(context, &position.registers);
        outcome = walk_up(unwinder, &position, &exact_steps);
    } while (outcome == STEP_LACKS_REGISTER);
    finish_path(unwinder, outcome);
}

__attribute__((noinline)) void unwind_caller(struct unwinder *unwinder) {
    struct position position;
    size_t exact_steps = 0;
    enum step outcome;
    begin_walk(&unwinder->walk);
    do {
        machine_registers_here(&position.registers);
        outcome = walk_up(unwinder, &position, &exact_steps);
    } while (outcome == STEP_LACKS_REGISTER);
    finish_path(unwinder, outcome);
}
