#include "unwind/evaluate.h"

/* The DW_OP operations that make sense in unwind tables. */
enum {
    OP_ADDR = 0x03,
    OP_CONST1U = 0x08,
    OP_CONST8S = 0x0f,
    OP_CONSTU = 0x10,
    OP_CONSTS = 0x11,
    OP_DUP = 0x12,
    OP_DROP = 0x13,
    OP_OVER = 0x14,
    OP_PICK = 0x15,
    OP_SWAP = 0x16,
    OP_AND = 0x1a,
    OP_MINUS = 0x1c,
    OP_MUL = 0x1e,
    OP_NEG = 0x1f,
    OP_NOT = 0x20,
    OP_OR = 0x21,
    OP_PLUS = 0x22,
    OP_PLUS_UCONST = 0x23,
    OP_SHL = 0x24,
    OP_SHR = 0x25,
    OP_SHRA = 0x26,
    OP_XOR = 0x27,
    OP_BRA = 0x28,
    OP_EQ = 0x29,
    OP_GE = 0x2a,
    OP_GT = 0x2b,
    OP_LE = 0x2c,
    OP_LT = 0x2d,
    OP_NE = 0x2e,
    OP_SKIP = 0x2f,
    OP_LIT0 = 0x30,
    OP_LIT31 = 0x4f,
    OP_BREG31 = 0x8f,
    OP_BREGX = 0x92,
    OP_NOP = 0x96,
};

enum { MOST_OPERANDS = 16, MOST_OPERATIONS = 128 };

struct evaluator {
    const struct registers *registers;
    struct stack *stack;
    enum evaluation outcome; /* keeps the first failure */
    uint64_t operands[MOST_OPERANDS];
    size_t depth;
};

static uint64_t fail(struct evaluator *state, enum evaluation why) {
    if (state->outcome == EVALUATED) state->outcome = why;
    return 0;
}

static uint64_t read_register(struct evaluator *state, uint64_t number) {
    uint64_t value = 0;
    if (number >= REGISTER_COUNT)
        return machine_constant_register(number, &value) ? value : fail(state, EVALUATION_FAILED);
    if (!(state->registers->known & REGISTER_BIT(number))) return fail(state, EVALUATION_LACKS_REGISTER);
    return state->registers->value[number];
}

static uint64_t read_memory(struct evaluator *state, uintptr_t address) {
    uint64_t word = 0;
    if (state->outcome != EVALUATED || !stack_read(state->stack, address, &word)) return fail(state, EVALUATION_FAILED);
    return word;
}

static void push(struct evaluator *state, uint64_t value) {
    if (state->depth < MOST_OPERANDS)
        state->operands[state->depth++] = value;
    else
        fail(state, EVALUATION_FAILED);
}

static uint64_t peek(struct evaluator *state, size_t below_top) {
    return below_top < state->depth ? state->operands[state->depth - 1 - below_top] : fail(state, EVALUATION_FAILED);
}

static uint64_t pop(struct evaluator *state) {
    return state->depth ? state->operands[--state->depth] : fail(state, EVALUATION_FAILED);
}

static uint64_t binary_operation(struct evaluator *state, uint8_t operation) {
    uint64_t right = pop(state), left = pop(state);
    switch (operation) {
    case OP_SWAP: push(state, right); return left;
    case OP_AND: return left & right;
    case OP_OR: return left | right;
    case OP_XOR: return left ^ right;
    case OP_PLUS: return left + right;
    case OP_MINUS: return left - right;
    case OP_MUL: return left * right;
    case OP_SHL: return right < 64 ? left << right : 0;
    case OP_SHR: return right < 64 ? left >> right : 0;
    case OP_SHRA: return (uint64_t)((int64_t)left >> min_u64(right, 63));
    case OP_EQ: return left == right;
    case OP_NE: return left != right;
    case OP_GE: return (int64_t)left >= (int64_t)right;
    case OP_GT: return (int64_t)left > (int64_t)right;
    case OP_LE: return (int64_t)left <= (int64_t)right;
    case OP_LT: return (int64_t)left < (int64_t)right;
    default: return fail(state, EVALUATION_FAILED);
    }
}

/* The result of an operation that leaves one value. */
static uint64_t compute(struct evaluator *state, uint8_t operation, struct cursor *code) {
    switch (operation) {
    case OP_LIT0 ... OP_LIT31: return operation - OP_LIT0;
    case OP_CONST1U ... OP_CONST8S: {
        unsigned bytes = 1U << (operation - OP_CONST1U) / 2;
        return operation % 2 ? (uint64_t)cursor_signed(code, bytes) : cursor_unsigned(code, bytes);
    }
    case OP_BREG0 ... OP_BREG31: return read_register(state, operation - OP_BREG0) + (uint64_t)cursor_sleb(code);
    case OP_BREGX: {
        uint64_t base = read_register(state, cursor_uleb(code));
        return base + (uint64_t)cursor_sleb(code);
    }
    case OP_ADDR: return cursor_unsigned(code, 8);
    case OP_CONSTU: return cursor_uleb(code);
    case OP_CONSTS: return (uint64_t)cursor_sleb(code);
    case OP_DUP: return peek(state, 0);
    case OP_OVER: return peek(state, 1);
    case OP_PICK: return peek(state, cursor_byte(code));
    case OP_DEREF: return read_memory(state, pop(state));
    case OP_NEG: return -pop(state);
    case OP_NOT: return ~pop(state);
    case OP_PLUS_UCONST: return pop(state) + cursor_uleb(code);
    default: return binary_operation(state, operation);
    }
}

static uint64_t run_expression(struct evaluator *state, struct cursor code, uint64_t cfa) {
    state->depth = 0;
    push(state, cfa);
    for (int done = 0; done < MOST_OPERATIONS && cursor_left(&code); done++) {
        uint8_t operation = cursor_byte(&code);
        if (operation == OP_SKIP || operation == OP_BRA) {
            int64_t distance = cursor_signed(&code, 2);
            if (operation == OP_SKIP || pop(state)) cursor_seek(&code, code.position + (uintptr_t)distance);
        } else if (operation == OP_DROP) {
            pop(state);
        } else if (operation != OP_NOP) {
            push(state, compute(state, operation, &code));
        }
    }
    return code.failed || cursor_left(&code) ? fail(state, EVALUATION_FAILED) : pop(state);
}

static uint64_t value_of(struct evaluator *state, const struct place *place, unsigned column, uint64_t cfa) {
    state->outcome = EVALUATED;
    switch (place->kind) {
    case PLACE_UNCHANGED: return column == REGISTER_SP ? cfa : read_register(state, column);
    case PLACE_AT_OFFSET: return read_memory(state, cfa + (uint64_t)place->offset);
    case PLACE_IS_OFFSET: return cfa + (uint64_t)place->offset;
    case PLACE_IS_REGISTER: return read_register(state, place->number) + (uint64_t)place->offset;
    case PLACE_AT_EXPRESSION: return read_memory(state, run_expression(state, place_expression(place), cfa));
    case PLACE_IS_EXPRESSION: return run_expression(state, place_expression(place), cfa);
    default: return fail(state, EVALUATION_FAILED);
    }
}

enum evaluation evaluate_entry(const struct table_entry *entry, struct stack *stack, const struct registers *callee,
                               struct registers *caller) {
    struct evaluator state = {.registers = callee, .stack = stack};
    uint64_t cfa = value_of(&state, &entry->row.cfa, REGISTER_COUNT, 0);
    if (state.outcome != EVALUATED) return state.outcome;
    caller->known = 0;
    for (unsigned column = 0; column < REGISTER_COUNT; column++) {
        caller->value[column] = value_of(&state, &entry->row.saved[column], column, cfa);
        if (state.outcome == EVALUATED)
            caller->known |= REGISTER_BIT(column);
        else if (column == entry->return_column || column == REGISTER_SP)
            return state.outcome;
    }
    caller->pc = machine_strip_return(caller->value[entry->return_column]);
    caller->interrupted = false;
    caller->known &= ~REGISTER_BIT(REGISTER_RETURN);
    return EVALUATED;
}
