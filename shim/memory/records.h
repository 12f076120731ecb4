/* The records of -e MEMLEAK. Like shim/records.h, cffi reads this file too. */

/* Sums up the blocks that were allocated at one context. */
struct hs_heap_site {
    uint32_t context;
    uint32_t reserved;
    uint64_t calls;
    uint64_t bytes;
    uint64_t freed_calls;
    uint64_t freed_bytes;
};
