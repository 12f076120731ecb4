/* The fallback for code without usable unwind tables: hand-written assembly, generated code, some PLTs.
 *
 * A word on the stack is taken for the return address only if it points into a module, just after a call; if that call
 * can have led here; and if the tables go on from it. The last two weed out what earlier calls left behind.
 * Everything here may run in a signal handler. */
#include "unwind/step.h"

enum {
    SEARCH_BYTES = 256 * 1024,   /* BLAS kernels keep tens of kilobytes of buffers on the stack */
    FOREIGN_SEARCH_BYTES = 8192, /* the end of a coroutine's stack is not known, and its neighbour's frames look good */
    MOST_POINTERS = 2048,
    CANDIDATE_EFFORT = 4,
    PROOF_STEPS = 6,
    LONGEST_FUNCTION = 1 << 20, /* without tables, that is */
    LONGEST_STUB = 24,
    TAIL_CALL_SEARCH_BYTES = 256,
    MOST_LOCALS_BYTES = 512,
};

/* Whether `entry` could be the start of the function that `callee` is in. */
static bool starts_function(struct walk *walk, uintptr_t entry, const struct position *callee) {
    struct rule rule;
    if (callee->registers.pc - entry >= LONGEST_FUNCTION) return false;
    rule_at(entry, true, &walk->list_is_fresh, &rule);
    if (rule_kind(callee->rule) == RULE_NO_TABLES) return rule_kind(rule) == RULE_NO_TABLES;
    return rule_function(rule) == rule_function(callee->rule);
}

static bool leads_to(struct walk *walk, uintptr_t target, const struct position *callee) {
    uintptr_t behind_stub = machine_stub_target(target);
    if (behind_stub && callee->registers.pc - target < LONGEST_STUB) return true;
    if (behind_stub) target = behind_stub;
    if (starts_function(walk, target, callee)) return true;

    uint8_t code[TAIL_CALL_SEARCH_BYTES + 8];
    struct rule called, jumper;
    if (!memory_copy(code, target, sizeof code)) return false;
    rule_at(target, true, &walk->list_is_fresh, &called);
    for (size_t offset = 0; offset < TAIL_CALL_SEARCH_BYTES; offset++) {
        uintptr_t destination = machine_jump_target(code + offset, target + offset);
        if (!destination || !starts_function(walk, destination, callee)) continue;
        rule_at(target + offset, true, &walk->list_is_fresh, &jumper);
        if (rule_kind(called) == RULE_NO_TABLES || rule_function(jumper) == rule_function(called)) return true;
    }
    return false;
}

/* A NULL callee stands for any function. */
static bool could_return_to(struct walk *walk, uintptr_t address, const struct position *callee) {
    uintptr_t target = 0;
    enum return_site site = machine_return_site(address, &target);
    return site == SITE_DIRECT_CALL ? !callee || leads_to(walk, target, callee) : site != SITE_INVALID;
}

static bool tables_go_on(struct walk *walk, struct position trial) {
    for (int done = 0; done < PROOF_STEPS; done++) {
        if (rule_kind(trial.rule) == RULE_NO_TABLES) return true;
        enum step outcome = step_to_caller(walk, &trial, false);
        if (outcome != STEPPED) return outcome == STEP_AT_ROOT;
    }
    return true;
}

static bool try_caller(struct walk *walk, struct position *position, uintptr_t address, uintptr_t sp, uintptr_t fp) {
    struct position caller = {0};
    registers_set(&caller.registers, address, sp, fp);
    if (--walk->effort_left < 0 || !position_find_rule(walk, &caller) || !tables_go_on(walk, caller)) return false;
    *position = caller;
    return true;
}

/* The caller's fp is usually saved just below the return address, or else was left alone. */
static bool try_slot(struct walk *walk, struct position *position, uintptr_t slot, uintptr_t address) {
    uint64_t saved_fp = 0, fp = position->registers.value[REGISTER_FP], sp = slot + 8;
    bool has_saved_fp = slot > position->registers.value[REGISTER_SP] &&
                        memory_read_word(&walk->stack.window, slot - 8, &saved_fp) && saved_fp - sp < INT32_MAX;
    if (CALLS_PUSH_RETURN)
        return (has_saved_fp && try_caller(walk, position, address, sp, saved_fp)) ||
               try_caller(walk, position, address, sp, fp);

    /* Locals may lie above the return address. The caller's own frame record, if it has one, tells how far. */
    struct rule rule;
    if (has_saved_fp && rule_at(address, false, &walk->list_is_fresh, &rule) && rule_kind(rule) == RULE_FROM_SP &&
        rule_fp_offset(rule)) {
        uintptr_t implied_sp = saved_fp - rule_fp_offset(rule) - rule_cfa(rule, 0);
        if (implied_sp >= sp && try_caller(walk, position, address, implied_sp, saved_fp)) return true;
    }
    for (uintptr_t above = round_up(sp, 16); above <= sp + MOST_LOCALS_BYTES; above += 16)
        if (try_caller(walk, position, address, above, has_saved_fp ? saved_fp : fp)) return true;
    return false;
}

static bool is_in_module(struct walk *walk, uintptr_t return_address) {
    return module_at(instruction_address(return_address, false), &walk->list_is_fresh);
}

static bool try_link_register(struct walk *walk, struct position *position) {
    const struct registers *registers = &position->registers;
    if (!registers->interrupted || CALLS_PUSH_RETURN) return false;
    uintptr_t address = machine_strip_return(registers->value[REGISTER_RETURN]), sp = registers->value[REGISTER_SP];
    if (!is_in_module(walk, address) || !could_return_to(walk, address, position)) return false;
    uintptr_t target = 0;
    if (machine_return_site(address, &target) == SITE_DIRECT_CALL) {
        uintptr_t behind_stub = machine_stub_target(target), function = behind_stub ? behind_stub : target;
        /* The register also points into this very function, once that has made a call of its own. */
        if (function < address && address <= registers->pc && !behind_stub) return false;
        if (starts_function(walk, function, position))
            sp += (uintptr_t)machine_leaf_frame_bytes(function, registers->pc);
    }
    for (uintptr_t above = sp; above <= sp + MOST_LOCALS_BYTES; above += 16)
        if (try_caller(walk, position, address, above, registers->value[REGISTER_FP])) return true;
    return false;
}

static bool search(struct walk *walk, struct position *position, const struct position *callee, uintptr_t from,
                   size_t bytes) {
    bool is_own_stack = walk->stack.high - from <= 2 * (walk->stack.high - walk->stack.low);
    uintptr_t end = from + min_u64(bytes, is_own_stack ? walk->stack.high - from : FOREIGN_SEARCH_BYTES);
    int pointers_left = MOST_POINTERS;
    for (uintptr_t slot = round_up(from, 8); slot < end && pointers_left && walk->effort_left > 0; slot += 8) {
        uint64_t word;
        /* Never read directly: a search could meet a guard page that the program put inside its own stack. */
        if (!memory_read_word(&walk->stack.window, slot, &word)) return false;
        uintptr_t address = machine_strip_return(word);
        if (address < SMALLEST_PAGE || address >> FRAME_ADDRESS_BITS || stack_holds(&walk->stack, address)) continue;
        pointers_left--;
        if (!is_in_module(walk, address)) continue;
        walk->effort_left -= CANDIDATE_EFFORT;
        if (could_return_to(walk, address, callee) && try_slot(walk, position, slot, address)) return true;
    }
    return false;
}

/* Code that aligns the stack for a large buffer keeps the old stack pointer in a register. The buffer is full of what
 * earlier calls left behind, and best passed over. */
static bool search_above_buffer(struct walk *walk, struct position *position) {
    enum { BUFFER_ALIGNMENT = 256, SMALLEST_BUFFER = 1024 };
    const struct registers *registers = &position->registers;
    uintptr_t sp = registers->value[REGISTER_SP];
    for (int number = 0; number < REGISTER_COUNT && sp % BUFFER_ALIGNMENT == 0; number++) {
        if (!(registers->known & REGISTERS_KEPT_BY_CALLS & REGISTER_BIT(number))) continue;
        uintptr_t old_sp = registers->value[number];
        if (old_sp - sp - SMALLEST_BUFFER < SEARCH_BYTES && search(walk, position, position, old_sp, MOST_LOCALS_BYTES))
            return true;
    }
    return false;
}

bool guess_caller(struct walk *walk, struct position *position, uintptr_t from) {
    bool is_direct_caller = from == position->registers.value[REGISTER_SP];
    if (is_direct_caller && try_link_register(walk, position)) return true;
    /* Generated code calls more of its kind, and those frames are passed over. */
    if (!is_direct_caller || !frame_module_number(position->rule.code))
        return search(walk, position, NULL, from, SEARCH_BYTES);
    return search_above_buffer(walk, position) || search(walk, position, position, from, SEARCH_BYTES);
}
