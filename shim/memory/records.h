/* The records of -e MEMLEAK. Like shim/records.h, cffi reads this file too. In a sampled run, all amounts are
 * estimates. */

/* The time within which a site's changes make one record of the trace. */
#define HS_HEAP_TICK_NS 5000000

/* The heap of one program. A process has another after each exec. */
struct hs_heap_account {
    uint32_t number; /* unique in the process */
    uint32_t site_count;
    uint64_t start_ns;
    uint64_t exec_ns; /* 0 unless an exec has done away with its blocks */
    uint64_t peak_bytes;
    uint64_t peak_ns;
    uint64_t lost_blocks; /* there was no room to keep track of them */
};

enum hs_heap_owner {
    HS_HEAP_PROGRAM,
    HS_HEAP_SYSTEM,   /* libc, the loader or a language's runtime, which need never free them */
    HS_HEAP_PROFILER, /* not counted */
};

struct hs_heap_totals {
    uint64_t calls;
    uint64_t bytes;
    uint64_t freed_bytes;
};

/* Sums up the blocks that one thread allocated at one context, whichever thread has freed them. */
struct hs_heap_site {
    uint32_t context;
    uint32_t owner; /* enum hs_heap_owner */
    uint32_t account;
    uint32_t number; /* unique in the account */
    struct hs_heap_totals totals;
    uint64_t freed_calls;
    uint64_t changed_ns; /* 0 without a trace */
    /* The totals at the peak of this size. If the account's is another, they have not changed since that one. */
    uint64_t peak_bytes;
    struct hs_heap_totals at_peak;
};

/* A site's totals after its last change in a tick. It is written at the next change, so the latest is the site. */
struct hs_heap_change {
    uint64_t time_ns;
    uint64_t account;
    uint64_t site;
    uint64_t calls;
    uint64_t bytes;
    uint64_t freed_bytes;
};
