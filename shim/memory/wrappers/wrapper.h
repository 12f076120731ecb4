/* libhpcscope-memory.so wraps the allocator. pyrun preloads it only on request. What is here decides, without calling
 * the core, that a block is not a sample. */
#pragma once

#include "memory/heap.h"

#pragma GCC visibility push(hidden)

struct allocating_thread {
    struct heap_sampler sampler;
    uintptr_t last_block; /* that the core was told of; inverted, lest a leak checker take it for a reference */
    /* From an operator new that is about to call malloc. */
    struct {
        size_t bytes, rounded_bytes;
        const void *call_site;
    } operator_new;
};

extern THREAD_LOCAL struct allocating_thread allocating;

/* For each hash of an address, how many tracked blocks have it. A count that reaches UINT8_MAX stays there. */
enum { FILTER_BITS = 18 };
extern uint8_t filter[1 << FILTER_BITS];

/* Neighbouring blocks share a cache line. */
static inline uint8_t *filter_count(const void *address) { return &filter[((uintptr_t)address >> 4) % sizeof filter]; }

/* A plain read saves an instruction, and whoever handed the block over has made its count visible. */
static inline bool may_be_tracked(const void *address) { return __builtin_expect(*filter_count(address), 0); }

/* Whether a block fits in the gap before the next sample, which it then shortens. */
static inline bool passes_unsampled(size_t bytes) {
    uint64_t gap = allocating.sampler.gap;
    if (__builtin_expect(bytes >= gap, 0)) return false;
    allocating.sampler.gap = gap - bytes - 1;
    return true;
}

void report_allocation(const void *address, size_t bytes, const void *call_site);
void report_free(const void *address);

/* The two halves of freeing a block that may turn out to live on. The first leaves `site` 0 if it is not tracked. */
void begin_free(const void *address, struct heap_block *block);
void end_free(const void *address, const struct heap_block *block, bool is_freed);

#pragma GCC visibility pop

static inline uint64_t begin_allocation(void) {
    allocating.last_block = 0;
    return allocating.sampler.gap;
}

/* The allocator may have called another wrapped function for the block, which has then dealt with it. That is found out
 * afterwards, since an exception or a jump would leave a flag set, and a new_handler's own calls are to count. */
static inline void *end_allocation(uint64_t gap_before, void *address, size_t bytes, const void *call_site) {
    bool is_dealt_with = allocating.sampler.gap != gap_before || allocating.last_block == ~(uintptr_t)address;
    if (address && !is_dealt_with && !passes_unsampled(bytes)) report_allocation(address, bytes, call_site);
    return address;
}

/* Evaluates a call that gives a block of so many bytes, or NULL. */
#define ALLOCATES(call, bytes)                                                                                         \
    ({                                                                                                                 \
        uint64_t gap_before = begin_allocation();                                                                      \
        end_allocation(gap_before, call, bytes, __builtin_return_address(0));                                          \
    })

/* The same for one that frees `old`, unless it fails. The old block counts as freed before the new one is allocated. */
#define REALLOCATES(call, old, bytes)                                                                                  \
    ({                                                                                                                 \
        struct heap_block block = {0};                                                                                 \
        if (may_be_tracked(old)) begin_free(old, &block);                                                              \
        uint64_t gap_before = begin_allocation();                                                                      \
        void *moved = call;                                                                                            \
        if (block.site) end_free(old, &block, moved || !(bytes));                                                      \
        end_allocation(gap_before, moved, bytes, __builtin_return_address(0));                                         \
    })
