/* Between libhpcscope-memory.so, which wraps the allocator, and the core, which keeps the accounts. The functions take
 * no lock, leave errno alone, and need a few hundred bytes of stack. A signal handler may jump out of them. */
#pragma once

#include "core/sys.h"

/* A live block, and the calls and bytes that it stands for. */
struct __attribute__((packed)) heap_block {
    uint64_t site : 48; /* a struct hs_heap_site * */
    uint64_t bytes : 48;
    uint64_t calls : 32;
};

/* One for each thread; starts zeroed. A block takes up its size plus one, so that empty ones are sampled too. */
struct heap_sampler {
    uint64_t gap; /* how much is to pass before the next sample; always 0 in an exact run */
    bool has_gap;
};

enum heap_tracking { HEAP_UNTRACKED, HEAP_SAMPLED, HEAP_EXACT };

/* For a block that does not fit in the sampler's gap. `hint` is any address that helps to tell call paths apart. */
EXPORT enum heap_tracking hpcscope_heap_allocated(const void *address, size_t bytes, struct heap_sampler *sampler,
                                                  const void *call_site, const void *hint);

/* Forgets a block, if it is known. This must come before the allocator can hand out its address again. One of the two
 * functions below must follow. */
EXPORT bool hpcscope_heap_take(const void *address, struct heap_block *block);
EXPORT void hpcscope_heap_freed(const struct heap_block *block);
EXPORT void hpcscope_heap_put_back(const void *address, const struct heap_block *block);

/* A function that not every process has. The core puts the wrapper in its place, since an exported one would take the
 * calls of a plug-in that has its own, and would mislead a program that probes for it. */
struct heap_function {
    const char *name; /* NULL ends a list */
    void *wrapper;
    void **real;
};

struct heap_wrappers {
    const struct heap_function *of_allocator;   /* the library that has malloc */
    const struct heap_function *of_cxx_runtime; /* whose operators call malloc */
};

EXPORT extern const struct heap_wrappers hpcscope_heap_wrappers;
