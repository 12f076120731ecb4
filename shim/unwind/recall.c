#include "unwind/recall.h"

#include <string.h>

void recall_forget(struct recall *recall) {
    if (recall->read_count) memset(recall->stacks, 0, sizeof recall->stacks);
    recall->read_count = 0;
}

struct stack_read *recall_next_reads(struct recall *recall) {
    uint32_t generation = LOAD(modules_generation);
    if (recall->generation != generation || recall->read_count > KNOWN_READS - MOST_READS_IN_A_WALK)
        recall_forget(recall);
    recall->generation = generation;
    return recall->reads + recall->read_count;
}

void recall_store(struct recall *recall, struct known_stack *home, struct known_stack stack) {
    struct known_stack *entry = home;
    while (entry < home + KNOWN_STACK_PROBES && entry->context) entry++;
    if (entry == home + KNOWN_STACK_PROBES) entry = home + recall->evictions++ % KNOWN_STACK_PROBES;
    stack.graft = recall->graft;
    stack.variant = recall->variant;
    stack.first_read = (uint16_t)recall->read_count;
    recall->read_count += stack.read_count;
    *entry = stack;
}
