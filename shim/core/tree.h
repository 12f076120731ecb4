/* A thread's calling-context tree and the values on it. The records are in the file; only the index is in private
 * memory. Everything here may run in a signal handler, but one tree has one user at a time. */
#pragma once

#include "core/definitions.h"
#include "core/store.h"
#include "unwind/unwind.h"

/* Finds a child by its frame, or a value by its metric, or a tally by its key, under one context. */
struct tree_slot {
    uint64_t key; /* 0 if the slot is free */
    uint32_t parent;
    uint32_t context;
    void *record;
};

enum { TREE_FIRST_SLOTS = 64 };

struct tree {
    uint32_t thread;
    struct stream contexts, values, tallies, bins;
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

/* The slot that holds the key, or else the free one where it belongs. */
static inline struct tree_slot *tree_probe(struct tree_slot *slots, size_t count, uint32_t parent, uint64_t key) {
    /* The parent comes from the lookup before this one, so it stays out of the slow multiplication. */
    for (size_t index = (key * 0x9e3779b97f4a7c15 >> 32) + (size_t)parent * 5;; index++) {
        struct tree_slot *slot = &slots[index & (count - 1)];
        if ((slot->key == key && slot->parent == parent) || !slot->key) return slot;
    }
}

static inline struct tree_slot *tree_slot(const struct tree *tree, uint32_t parent, uint64_t key) {
    return tree_probe(tree->slots, tree->slot_count, parent, key);
}

/* The tree must be zeroed, or have been released. */
void tree_init(struct tree *tree, uint32_t thread);
void tree_release(struct tree *tree);

/* These return a context's id, adding what is new, or 0 if there is no room. A parent of 0 is the top of the tree. */
uint32_t tree_child(struct tree *tree, uint32_t parent, frame code);
uint32_t tree_path(struct tree *tree, struct unwinder *unwinder); /* of what it has just unwound */

/* A child that is a place within a label, such as a line. */
uint32_t tree_child_at(struct tree *tree, uint32_t parent, struct label *label, uint64_t address);

/* The id of a child that is there already, or 0. It changes nothing, and needs next to no stack. */
static inline uint32_t tree_find_child(const struct tree *tree, uint32_t parent, frame code) {
    return tree_slot(tree, parent, code)->context;
}

/* Adds to a metric at a context, which must not be 0. Returns false if there is no room. */
bool tree_add(struct tree *tree, uint32_t context, struct metric *metric, uint64_t amount, uint64_t count);

/* A key for one of a context's records. `number` has at most 56 bits. */
static inline uint64_t tree_record_key(enum hs_block_kind kind, uint64_t number) {
    return (uint64_t)1 << 62 | (uint64_t)kind << 56 | number;
}

/* Stores a record, which tree_slot then finds by its context and key. Returns NULL if there is no room. */
void *tree_add_record(struct tree *tree, struct stream *stream, enum hs_block_kind kind, uint32_t context, uint64_t key,
                      const void *record, size_t bytes);

static inline uint64_t tree_bin_key(enum hs_bin_kind kind, uint32_t key) {
    return tree_record_key(HS_BLOCK_BINS, (uint64_t)kind << 32 | key);
}

struct hs_bin *tree_new_bin(struct tree *tree, uint32_t context, enum hs_bin_kind kind, uint32_t key);

/* Counts one more, and adds its amount. Returns false if there is no room. */
static inline bool tree_add_to_bin(struct tree *tree, uint32_t context, enum hs_bin_kind kind, uint32_t key,
                                   uint64_t amount) {
    struct hs_bin *bin = tree_slot(tree, context, tree_bin_key(kind, key))->record;
    if (!bin && !(bin = tree_new_bin(tree, context, kind, key))) return false;
    bin->count++;
    bin->total += amount;
    return true;
}

/* The tally that has the context, kind, device and shape of `blank`, which is stored if there is none yet. Returns NULL
 * if there is no room. */
struct hs_tally *tree_tally(struct tree *tree, const struct hs_tally *blank);

/* Counts one more, and its time unless that is NOT_TIMED. */
#define NOT_TIMED UINT64_MAX

static inline void tally_add(struct hs_tally *tally, uint64_t duration_ns, uint64_t bytes) {
    tally->bytes += bytes;
    if (duration_ns != NOT_TIMED) {
        tally->shortest_ns = tally->timed ? min_u64(tally->shortest_ns, duration_ns) : duration_ns;
        tally->longest_ns = max_u64(tally->longest_ns, duration_ns);
        tally->total_ns += duration_ns;
        tally->timed++;
    }
    /* Last, or a reader that comes in between would find one without a time. */
    STORE(tally->count, tally->count + 1);
}
