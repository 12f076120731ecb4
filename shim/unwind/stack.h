/* Checked reads of the memory that a walk goes through. Everything here may run in a signal handler. */
#pragma once

#include "core/memory.h"

struct stack {
    uintptr_t low, high; /* the half of the thread's own stack that is next to its base */
    /* A word is read directly if its address is less than `direct_bytes` above `direct`. Others are copied by the
     * kernel: those of coroutines and signal stacks, and whatever wrong tables point at. */
    uintptr_t direct, direct_bytes;
    struct memory_window window;
};

static inline bool stack_holds(const struct stack *stack, uintptr_t address) {
    return address >= stack->low && address < stack->high;
}

/* From a live stack pointer to the base of its stack, all is mapped. */
static inline void stack_trust_from(struct stack *stack, uintptr_t sp) {
    bool inside = stack_holds(stack, sp) && stack->high - sp >= sizeof(uint64_t);
    stack->direct = sp;
    stack->direct_bytes = inside ? stack->high - sp - (sizeof(uint64_t) - 1) : 0;
}

__attribute__((no_sanitize("address"))) static inline uint64_t stack_word(uintptr_t address) {
    typedef uint64_t unaligned_word __attribute__((aligned(1), may_alias));
    return *(const unaligned_word *)address; /* NOLINT(clang-analyzer-core.NullDereference): no stack holds 0 */
}

static inline bool stack_is_direct(const struct stack *stack, uintptr_t address) {
    return address - stack->direct < stack->direct_bytes;
}

static inline bool stack_read(struct stack *stack, uintptr_t address, uint64_t *word) {
    if (!stack_is_direct(stack, address)) return memory_read_word(&stack->window, address, word);
    *word = stack_word(address);
    return true;
}
