/* Applies an entry of the unwind tables to a frame's registers. Everything here may run in a signal handler. */
#pragma once

#include "unwind/stack.h"
#include "unwind/tables.h"

enum evaluation { EVALUATED, EVALUATION_FAILED, EVALUATION_LACKS_REGISTER };

/* Works out the caller's registers, as far as they can be known. */
enum evaluation evaluate_entry(const struct table_entry *entry, struct stack *stack, const struct registers *callee,
                               struct registers *caller);

enum {
    OP_DEREF = 0x06,
    OP_BREG0 = 0x70,
};
