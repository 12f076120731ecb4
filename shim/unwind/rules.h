/* How to get from one instruction's frame to its caller, boiled down from the tables and cached for all threads.
 * All but rules_init may run in a signal handler. */
#pragma once

#include "core/modules.h"
#include "unwind/tables.h"

enum rule_kind {
    RULE_FROM_SP,       /* CFA = sp + cfa_offset */
    RULE_FROM_FP,       /* CFA = fp + cfa_offset */
    RULE_REALIGNED,     /* the CFA is stored at fp + cfa_offset, and the caller's fp at fp */
    RULE_LINK_REGISTER, /* as RULE_FROM_SP, but the return address has not been stored yet */
    RULE_COMPLEX,       /* only the full table entry can tell */
    RULE_SIGNAL,        /* the kernel's frame under a signal handler */
    RULE_ROOT,
    RULE_NO_TABLES,
};

struct rule {
    frame code; /* what the call path shows; 0 for the shim's own code */
    union {
        struct {
            int32_t cfa_offset;
            int16_t return_slot, fp_slot; /* in words from the CFA; an fp_slot of 0 means that fp is unchanged */
        };
        uint64_t offsets;
    };
    union {
        struct {
            uint32_t kind : 4;
            uint32_t into_function : 28; /* bytes from the function's start; 0 without tables */
            uint32_t generation;
        };
        uint64_t details;
    };
};

/* Threads share entries without a lock. `check` is the key xor the rule, so a half-written entry matches nothing. */
struct cached_rule {
    uint64_t check;
    struct rule rule;
};

enum { RULE_CACHE_BITS = 14, RULE_CACHE_PROBES = 4 };
extern struct cached_rule rule_cache[(1 << RULE_CACHE_BITS) + RULE_CACHE_PROBES];

static inline uint64_t rule_key(uintptr_t pc, bool interrupted) { return interrupted ? ~pc : pc; }

static inline struct cached_rule *rule_cache_home(uint64_t key) {
    return &rule_cache[key * 0x9e3779b97f4a7c15 >> (64 - RULE_CACHE_BITS)];
}

static inline bool rule_cache_find(uint64_t key, uint32_t generation, struct rule *rule) {
    const struct cached_rule *entry = rule_cache_home(key);
    for (int probe = 0; probe < RULE_CACHE_PROBES; probe++, entry++) {
        rule->code = __atomic_load_n(&entry->rule.code, __ATOMIC_RELAXED);
        rule->offsets = __atomic_load_n(&entry->rule.offsets, __ATOMIC_RELAXED);
        rule->details = __atomic_load_n(&entry->rule.details, __ATOMIC_RELAXED);
        uint64_t check = __atomic_load_n(&entry->check, __ATOMIC_RELAXED);
        if (__builtin_expect((check ^ rule->code ^ rule->offsets ^ rule->details) == key, 1))
            if (__builtin_expect(rule->generation == generation, 1)) return true;
    }
    return false;
}

/* Equal for all instructions of one function. */
static inline frame rule_function(const struct rule *rule) { return rule->code - rule->into_function; }

/* An address inside the instruction that a frame is at: for a caller that is the call, one byte before the return. */
static inline uintptr_t instruction_address(uintptr_t pc, bool interrupted) { return interrupted ? pc : pc - 1; }

void rules_init(void);

/* Fails if pc is meant as a return address, but no call comes before it. See module_at for `list_is_fresh`. */
bool rule_at(uintptr_t pc, bool interrupted, bool *list_is_fresh, struct rule *rule);
