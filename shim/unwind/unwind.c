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
    for (size_t to = INNER_FRAMES + 1, from = unwinder->count - kept; from < unwinder->count; to++, from++) {
        unwinder->frames[to] = unwinder->frames[from];
        unwinder->stack_pointers[to] = unwinder->stack_pointers[from];
    }
    unwinder->frames[INNER_FRAMES] = frame_of_label(&cut_label);
    unwinder->count = INNER_FRAMES + 1 + kept;
    unwinder->was_cut = true;
}

frame unwind_cut_frame(void) { return frame_of_label(&cut_label); }

bool unwind_is_partial(const struct unwinder *unwinder) {
    return unwinder->frames[unwinder->count - 1] == frame_of_label(&partial_label);
}

void unwind_add_frame(struct unwinder *unwinder, frame code) {
    if (unwinder->count == MOST_FRAMES) cut_middle(unwinder, OUTER_FRAMES);
    unwinder->frames[unwinder->count++] = code;
}

/* A fixed number of outer frames, so that stacks of different depths share their contexts. */
void unwind_trim(struct unwinder *unwinder) {
    if (unwinder->was_cut && unwinder->count > INNER_FRAMES + 1 + OUTER_FRAMES) cut_middle(unwinder, OUTER_FRAMES);
}

static void add_frame(struct unwinder *unwinder, frame code, const struct position *position) {
    unwind_add_frame(unwinder, code);
    unwinder->stack_pointers[unwinder->count - 1] = position->registers.value[REGISTER_SP];
}

static inline void add_rule(struct unwinder *unwinder, const struct position *position) {
    struct rule rule = position->rule;
    if (rule.code && (rule_function(rule) != unwinder->last_function || !unwinder->fold_recursion))
        add_frame(unwinder, rule.code, position);
    unwinder->last_function = rule_function(rule);
}

/* step_to_caller and add_rule for the usual frames, whose rules are cached and simple and which lie on the thread's own
 * stack. Stops before any other, and returns the number of steps. Describes what it depended on in `memorable`. */
static size_t follow_cached_rules(struct unwinder *unwinder, struct position *position, size_t most_steps) {
    enum { MOST_READS_A_STEP = 3 };
    struct stack_read *const first_read = recall_next_reads(&unwinder->recall), *read = first_read;
    const struct stack *stack = &unwinder->walk.stack;
    const uint32_t generation = unwinder->recall.generation;
    uintptr_t sp = position->registers.value[REGISTER_SP];
    unwinder->memorable = (struct known_stack){.pc = position->registers.pc, .sp = sp, .fp = ANY_FP};
    /* Most code keeps data in fp, so it is read only when a rule needs it. Until it is saved, it is in the register. */
    uintptr_t fp_at = 0;
    struct rule rule = position->rule;
    frame *end = unwinder->frames + unwinder->count;
    size_t limit =
        min_u64(min_u64(most_steps, MOST_FRAMES - unwinder->count), MOST_READS_IN_A_WALK / MOST_READS_A_STEP);
    size_t steps = 0;
    for (; steps < limit; steps++) {
        uintptr_t cfa = rule_cfa(rule, sp), saved_fp_at = 0;
        if (__builtin_expect(rule_kind(rule) != RULE_FROM_SP, 0)) {
            if (rule_kind(rule) > RULE_REALIGNED) break;
            uintptr_t fp =
                fp_at ? stack_word(fp_at) : (unwinder->memorable.fp = position->registers.value[REGISTER_FP]);
            if (fp_at) *read++ = (struct stack_read){fp_at, fp};
            cfa = rule_cfa(rule, fp);
            if (rule_kind(rule) == RULE_REALIGNED) {
                if (!stack_is_direct(stack, cfa)) break;
                *read = (struct stack_read){cfa, stack_word(cfa)};
                cfa = read++->word;
                saved_fp_at = fp;
            }
        }
        uintptr_t return_at = cfa + rule_return_offset(rule);
        if (rule_fp_offset(rule)) saved_fp_at = cfa + rule_fp_offset(rule);
        if (cfa <= sp || !stack_is_direct(stack, return_at) || (saved_fp_at && !stack_is_direct(stack, saved_fp_at)))
            break;
        uint64_t word = stack_word(return_at);
        frame callee = rule_function(rule);
        if (!rule_cache_find(rule_key(machine_strip_return(word), false), generation, &rule)) break;
        *read++ = (struct stack_read){return_at, word};
        position->registers.pc = machine_strip_return(word);
        if (saved_fp_at) fp_at = saved_fp_at;
        sp = cfa;
        *end = rule.code;
        unwinder->stack_pointers[end - unwinder->frames] = sp;
        if (__builtin_expect(rule.code && (rule_function(rule) != callee || !unwinder->fold_recursion), 1)) end++;
    }
    if (steps) {
        uintptr_t fp = fp_at ? stack_word(fp_at) : position->registers.value[REGISTER_FP];
        registers_set(&position->registers, position->registers.pc, sp, fp);
        position->rule = rule;
        unwinder->last_function = rule_function(rule);
        unwinder->count = (size_t)(end - unwinder->frames);
    }
    unwinder->memorable.read_count = (uint16_t)(read - first_read);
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
        add_frame(unwinder, frame_of_label(&cut_label), position);
        unwinder->last_function = 0;
    }
    return true;
}

/* Adds the frames from `position` to the root. The first `exact_steps` keep track of all registers; if more would have
 * to, says how many. */
static enum step walk_up(struct unwinder *unwinder, struct position *position, size_t *exact_steps) {
    struct walk *walk = &unwinder->walk;
    const size_t inner_count = unwinder->count;
    for (size_t steps = 0;; steps++) {
        add_rule(unwinder, position);
        bool exact = steps < *exact_steps;
        size_t quick_steps =
            exact ? 0 : follow_cached_rules(unwinder, position, MOST_STEPS - min_u64(steps, MOST_STEPS));
        if (rule_kind(position->rule) == RULE_ROOT) {
            if (quick_steps && !steps) unwinder->memorable_count = unwinder->count - inner_count;
            return STEP_AT_ROOT;
        }
        steps += quick_steps;
        if (steps == MOST_STEPS) {
            if (!skip_to_base(unwinder, position)) return STEP_FAILED;
            add_rule(unwinder, position);
        }
        enum step outcome = step_to_caller(walk, position, exact);
        if (outcome == STEPPED) continue;
        if (outcome == STEP_AT_ROOT || is_entry_code(unwinder, position)) return STEP_AT_ROOT;
        if (outcome == STEP_LACKS_REGISTER && !exact && steps < (size_t)walk->effort_left / 2) {
            *exact_steps = inner_count + steps + 2;
            return STEP_LACKS_REGISTER;
        }
        if (!guess_caller(walk, position, position->registers.value[REGISTER_SP])) return STEP_FAILED;
    }
}

static void begin_path(struct unwinder *unwinder, struct position *position) {
    unwinder->count = unwinder->memorable_count = unwinder->last_function = unwinder->known_context = 0;
    unwinder->was_cut = false;
    stack_trust_from(&unwinder->walk.stack, position->registers.value[REGISTER_SP]);
    position_find_rule(&unwinder->walk, position); /* an interrupted instruction always has one */
}

/* The interrupted instruction is seldom the same twice, but its caller's stack often is. So this moves past it. */
static bool recall_from_caller(struct unwinder *unwinder, struct position *position) {
    struct position caller = *position;
    if (rule_kind(caller.rule) > RULE_LINK_REGISTER || step_to_caller(&unwinder->walk, &caller, false) != STEPPED ||
        rule_function(caller.rule) == rule_function(position->rule))
        return false;
    add_rule(unwinder, position);
    *position = caller;
    unwinder->memorable_home = recall_home(&unwinder->recall, &caller.registers, 0);
    return (unwinder->known_context = recall_find(&unwinder->recall, &caller.registers, 0));
}

static void graft_root(struct unwinder *unwinder) {
    size_t replaced = unwinder->root_frames;
    if (!replaced || unwinder->count < replaced || unwinder->frames[unwinder->count - 1] != unwinder->root) return;
    unwinder->count -= replaced - 1;
    unwinder->frames[unwinder->count - 1] = frame_of_graft(unwinder->recall.graft);
    unwinder->memorable_count = unwinder->memorable_count < replaced ? 0 : unwinder->memorable_count - (replaced - 1);
}

static void unwind_from(struct unwinder *unwinder, const struct registers *start, struct known_stack *home,
                        bool recalls_caller) {
    if (unwinder->stand_in) {
        unwinder->known_context = unwinder->stand_in;
        unwinder->count = 0;
        return;
    }
    unwinder->walk.list_is_fresh = false;
    unwinder->walk.effort_left = EFFORT;
    unwinder->walk.stack.window.start = 0;
    unwinder->memorable_home = home;
    size_t exact_steps = 0;
    enum step outcome;
    do {
        struct position position = {.registers = *start};
        begin_path(unwinder, &position);
        if (recalls_caller && !exact_steps && recall_from_caller(unwinder, &position)) return;
        outcome = walk_up(unwinder, &position, &exact_steps);
    } while (outcome == STEP_LACKS_REGISTER);

    if (outcome != STEP_AT_ROOT || !unwinder->count)
        add_frame(unwinder, frame_of_label(&partial_label), &(struct position){0});
    unwind_trim(unwinder);
    if (!unwinder->memorable_home) unwinder->memorable_count = 0;
    if (unwinder->recall.graft) graft_root(unwinder);
}

void unwind_interrupted(struct unwinder *unwinder, const ucontext_t *context, bool may_recall) {
    struct registers start;
    machine_registers(context, &start);
    unwind_from(unwinder, &start, NULL, may_recall);
}

void unwind_call(struct unwinder *unwinder, const struct registers *here, const void *call_site) {
    unwind_from(unwinder, here, recall_home(&unwinder->recall, here, (uintptr_t)call_site), false);
}

void unwind_learn_root(struct unwinder *unwinder, const struct registers *here) {
    unwind_call(unwinder, here, NULL);
    unwinder->root = unwinder->frames[unwinder->count - 1];
    unwinder->root_frames = unwind_is_partial(unwinder) ? 0 : unwinder->count;
}

void unwind_remember(struct unwinder *unwinder, uint32_t context) {
    unwinder->memorable.context = context;
    recall_store(&unwinder->recall, unwinder->memorable_home, unwinder->memorable);
}
