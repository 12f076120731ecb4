/* One step from a frame to its caller. Everything here may run in a signal handler. */
#pragma once

#include "unwind/rules.h"
#include "unwind/stack.h"

/* What lasts for one walk up a stack. */
struct walk {
    struct stack stack;
    bool list_is_fresh; /* see module_at */
    int effort_left;    /* for table lookups and guesses, which cost a thousand times a cached step */
};

struct position {
    struct registers registers;
    struct rule rule;
};

enum step { STEPPED, STEP_AT_ROOT, STEP_FAILED, STEP_LACKS_REGISTER };

/* Moves to the caller, or leaves the position as it was. A cached rule keeps track of sp and fp only; `all_registers`
 * goes through the tables to keep the others too. */
enum step step_to_caller(struct walk *walk, struct position *position, bool all_registers);

/* Moves to the caller of a frame whose tables are missing or wrong, by searching the stack from `from` upwards. */
bool guess_caller(struct walk *walk, struct position *position, uintptr_t from);

static inline void registers_set(struct registers *registers, uintptr_t return_address, uintptr_t sp, uintptr_t fp) {
    registers->pc = return_address;
    registers->interrupted = false;
    registers->known = REGISTER_BIT(REGISTER_SP) | REGISTER_BIT(REGISTER_FP);
    registers->value[REGISTER_SP] = sp;
    registers->value[REGISTER_FP] = fp;
}

static inline bool position_find_rule(struct walk *walk, struct position *position) {
    return rule_at(position->registers.pc, position->registers.interrupted, &walk->list_is_fresh, &position->rule);
}
