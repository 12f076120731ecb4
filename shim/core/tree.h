/* A thread's calling-context tree and the values on it. The records are in the file; only the index is in private
 * memory. Everything here may run in a signal handler, but one tree has one user at a time. */
#pragma once

#include "core/definitions.h"
#include "core/store.h"
#include "unwind/unwind.h"

/* Finds a child by its frame, or a value by its metric, under one context. */
struct tree_slot {
    uint64_t key; /* 0 if the slot is free */
    uint32_t parent;
    uint32_t context;
    struct hs_value *value;
};

enum { TREE_FIRST_SLOTS = 64 };

struct tree {
    uint32_t thread;
    struct stream contexts, values;
    struct tree_slot *slots;
    size_t slot_count, slots_used;
    struct tree_slot first_slots[TREE_FIRST_SLOTS];
    /* The previous path, outermost first. Most of the next one is the same. */
    size_t depth;
    struct tree_step {
        frame code;
        uint32_t context;
    } path[MOST_FRAMES];
};

/* The tree must be zeroed, or have been released. */
void tree_init(struct tree *tree, uint32_t thread);
void tree_release(struct tree *tree);

/* These return a context's id, adding what is new, or 0 if there is no room. A parent of 0 is the top of the tree. */
uint32_t tree_child(struct tree *tree, uint32_t parent, frame code);
uint32_t tree_path(struct tree *tree, struct unwinder *unwinder); /* of what it has just unwound */

/* The id of a child that is there already, or 0. It changes nothing, and needs next to no stack. */
uint32_t tree_find_child(const struct tree *tree, uint32_t parent, frame code);

/* Adds to a metric at a context, which must not be 0. Returns false if there is no room. */
bool tree_add(struct tree *tree, uint32_t context, struct metric *metric, uint64_t amount, uint64_t count);
