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

/* Three plain words, which compilers keep in registers as they do not keep bit-fields. */
struct rule {
    frame code;       /* what the call path shows; 0 for the shim's own code */
    uint64_t offsets; /* see rule_offsets */
    uint64_t details; /* see rule_details */
};

/* Slots count words from the CFA; an fp_slot of 0 means that fp is unchanged. */
static inline uint64_t rule_offsets(int32_t cfa_offset, int16_t return_slot, int16_t fp_slot) {
    return (uint32_t)cfa_offset | (uint64_t)(uint16_t)fp_slot << 32 | (uint64_t)(uint16_t)return_slot << 48;
}

static inline uintptr_t rule_cfa(struct rule rule, uintptr_t base) { return base + (uintptr_t)(int32_t)rule.offsets; }
static inline uintptr_t rule_fp_offset(struct rule rule) { return (uintptr_t)(int16_t)(rule.offsets >> 32) * 8; }
static inline uintptr_t rule_return_offset(struct rule rule) { return (uintptr_t)((int64_t)rule.offsets >> 48) * 8; }

/* `into_function` counts bytes from the function's start, and is 0 without tables. */
static inline uint64_t rule_details(enum rule_kind kind, uint64_t into_function, uint32_t generation) {
    return generation | (uint64_t)kind << 32 | into_function << 36;
}

static inline uint32_t rule_generation(struct rule rule) { return (uint32_t)rule.details; }
static inline enum rule_kind rule_kind(struct rule rule) { return rule.details >> 32 & 15; }

/* Equal for all instructions of one function. */
static inline frame rule_function(struct rule rule) { return rule.code - (rule.details >> 36); }

/* Threads share entries without a lock. `check` is the key xor the rule, so a half-written entry matches nothing. */
struct cached_rule {
    uint64_t check;
    struct rule rule;
};

enum { RULE_CACHE_SIZE = 1 << 14, RULE_CACHE_PROBES = 4 };
extern struct cached_rule rule_cache[RULE_CACHE_SIZE + RULE_CACHE_PROBES] __attribute__((visibility("hidden")));

static inline uint64_t rule_key(uintptr_t pc, bool interrupted) { return interrupted ? ~pc : pc; }

/* Each step of a walk waits for this, so it is no proper hash. Nearby code shares pages of the cache. */
static inline struct cached_rule *rule_cache_home(uint64_t key) {
    return &rule_cache[(key ^ key >> 14) % RULE_CACHE_SIZE];
}

static inline bool rule_cache_find(uint64_t key, uint32_t generation, struct rule *found) {
    const volatile struct cached_rule *entry = rule_cache_home(key);
    for (int probe = 0; probe < RULE_CACHE_PROBES; probe++, entry++) {
        struct rule rule = {entry->rule.code, entry->rule.offsets, entry->rule.details};
        uint64_t entry_key = entry->check ^ rule.code ^ rule.offsets ^ rule.details;
        if (__builtin_expect(entry_key == key && rule_generation(rule) == generation, 1)) {
            *found = rule;
            return true;
        }
    }
    return false;
}

/* An address inside the instruction that a frame is at: for a caller that is the call, one byte before the return. */
static inline uintptr_t instruction_address(uintptr_t pc, bool interrupted) { return interrupted ? pc : pc - 1; }

void rules_init(void);

/* Fails if pc is meant as a return address, but no call comes before it. See module_at for `list_is_fresh`. */
bool rule_at(uintptr_t pc, bool interrupted, bool *list_is_fresh, struct rule *rule);
