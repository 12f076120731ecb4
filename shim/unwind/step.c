#include "unwind/step.h"

#include "unwind/evaluate.h"

static enum step through_rule(struct stack *stack, const struct position *callee, struct registers *caller) {
    const struct rule rule = callee->rule;
    const enum rule_kind kind = rule_kind(rule);
    const struct registers *registers = &callee->registers;
    uint64_t fp = registers->value[REGISTER_FP], return_address = 0;
    uint64_t cfa = rule_cfa(rule, kind == RULE_FROM_FP || kind == RULE_REALIGNED ? fp : registers->value[REGISTER_SP]);
    if (kind == RULE_REALIGNED && !(stack_read(stack, cfa, &cfa) && stack_read(stack, fp, &fp))) return STEP_FAILED;
    if (rule_fp_offset(rule) && !stack_read(stack, cfa + rule_fp_offset(rule), &fp)) return STEP_FAILED;
    if (kind == RULE_LINK_REGISTER && registers->interrupted)
        return_address = registers->value[REGISTER_RETURN];
    else if (kind == RULE_LINK_REGISTER || !stack_read(stack, cfa + rule_return_offset(rule), &return_address))
        return STEP_FAILED;
    registers_set(caller, machine_strip_return(return_address), cfa, fp);
    return STEPPED;
}

static enum step through_tables(struct walk *walk, const struct registers *callee, struct registers *caller) {
    if (--walk->effort_left < 0) return STEP_FAILED;
    uintptr_t address = instruction_address(callee->pc, callee->interrupted);
    const struct module *module = module_at(address, &walk->list_is_fresh);
    struct table_entry entry;
    if (!module || !tables_find(module->unwind_index, module->unwind_tables, address, &entry)) return STEP_FAILED;
    enum evaluation outcome = evaluate_entry(&entry, &walk->stack, callee, caller);
    return outcome == EVALUATED ? STEPPED : outcome == EVALUATION_LACKS_REGISTER ? STEP_LACKS_REGISTER : STEP_FAILED;
}

static enum step through_signal_frame(struct walk *walk, const struct registers *callee, struct registers *caller) {
    ucontext_t context;
    uintptr_t address = callee->value[REGISTER_SP] + machine_signal_context_offset;
    if (--walk->effort_left < 0 || !memory_copy(&context, address, CONTEXT_BYTES)) return STEP_FAILED;
    machine_registers(&context, caller);
    /* The handler may have had a stack of its own. */
    if (!walk->stack.direct_bytes) stack_trust_from(&walk->stack, caller->value[REGISTER_SP]);
    return STEPPED;
}

/* Callers lie higher on the stack, which is what ends every walk. */
static bool makes_progress(const struct position *callee, const struct registers *caller) {
    uintptr_t before = callee->registers.value[REGISTER_SP], after = caller->value[REGISTER_SP];
    /* These may describe a switch of stacks, and the walk's effort bounds them. */
    if (rule_kind(callee->rule) == RULE_SIGNAL || rule_kind(callee->rule) == RULE_COMPLEX) return true;
    return after > before || (after == before && callee->registers.interrupted);
}

enum step step_to_caller(struct walk *walk, struct position *position, bool all_registers) {
    struct position caller;
    enum step outcome;
    enum rule_kind kind = rule_kind(position->rule);
    if (kind == RULE_ROOT) return STEP_AT_ROOT;
    if (kind == RULE_NO_TABLES) return STEP_FAILED;
    if (kind == RULE_SIGNAL)
        outcome = through_signal_frame(walk, &position->registers, &caller.registers);
    else if (kind == RULE_COMPLEX || all_registers)
        outcome = through_tables(walk, &position->registers, &caller.registers);
    else
        outcome = through_rule(&walk->stack, position, &caller.registers);
    if (outcome != STEPPED) return outcome;
    if (!makes_progress(position, &caller.registers) || !position_find_rule(walk, &caller)) return STEP_FAILED;
    *position = caller;
    return STEPPED;
}
