/* Recognises a stack that the thread has had before, without walking it.
 *
 * A walk over simple rules depends only on the registers that it starts with and on the words that it reads. So if all
 * of those are as they were, the call path is too. Comparing them takes a tenth of the time of walking, since no read
 * waits for another. Everything here may run in a signal handler. */
#pragma once

#include "unwind/rules.h"
#include "unwind/stack.h"

struct stack_read {
    uintptr_t address;
    uint64_t word;
};

struct known_stack {
    uintptr_t pc, sp, fp;
    uint64_t variant;
    uint32_t context; /* 0 if the entry is free */
    uint32_t graft;
    uint16_t first_read, read_count;
};

enum { KNOWN_STACKS = 512, KNOWN_STACK_PROBES = 8, KNOWN_READS = 8192, MOST_READS_IN_A_WALK = 2048 };

/* An fp that the walk never used. */
#define ANY_FP UINTPTR_MAX

struct recall {
    uint32_t generation; /* of the modules */
    uint32_t graft;      /* see struct unwinder: under another, the same stack is another path */
    uint64_t variant;    /* see core/path.h: so it is with other frames added */
    uint32_t read_count;
    uint32_t evictions;
    struct known_stack stacks[KNOWN_STACKS + KNOWN_STACK_PROBES];
    struct stack_read reads[KNOWN_READS];
};

/* `hint` is any number that is the same whenever the stack is, and that helps to tell stacks apart. */
static inline struct known_stack *recall_home(struct recall *recall, const struct registers *from, uintptr_t hint) {
    uint64_t key = from->pc + from->value[REGISTER_SP] * 31 + hint + recall->graft + recall->variant;
    return &recall->stacks[(key * 0x9e3779b97f4a7c15 >> 40) % KNOWN_STACKS];
}

/* The context that was stored for the stack from these registers upwards, or 0. They must be those of a live frame. */
static inline uint32_t recall_find(struct recall *recall, const struct registers *from, uintptr_t hint) {
    if (recall->generation != LOAD(modules_generation)) return 0;
    const struct known_stack *known = recall_home(recall, from, hint), *end = known + KNOWN_STACK_PROBES;
    for (; known < end && known->context; known++) {
        if (known->pc != from->pc || known->sp != from->value[REGISTER_SP] || known->graft != recall->graft) continue;
        if (known->variant != recall->variant) continue;
        if (known->fp != ANY_FP && known->fp != from->value[REGISTER_FP]) continue;
        const struct stack_read *read = recall->reads + known->first_read, *reads_end = read + known->read_count;
        while (read < reads_end && stack_word(read->address) == read->word) read++;
        if (read == reads_end) return known->context;
    }
    return 0;
}

/* Room for a walk to list MOST_READS_IN_A_WALK reads. To make it, everything may be forgotten. */
struct stack_read *recall_next_reads(struct recall *recall);

/* Stores a stack whose reads were just listed there. */
void recall_store(struct recall *recall, struct known_stack *home, struct known_stack stack);

void recall_forget(struct recall *recall);
