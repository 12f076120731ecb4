/* The records of -e IO. Like shim/records.h, cffi reads this file too. */

enum hs_io_kind {
    HS_IO_READ,
    HS_IO_WRITE,
    HS_IO_OTHER,         /* opening, closing, seeking, syncing: time without bytes */
    HS_IO_BUFFERED_READ, /* stdio calls that share their system calls with others */
    HS_IO_BUFFERED_WRITE,
    HS_IO_FLUSH, /* its bytes are what the buffer held, which count as written already */
};

/* A process names so many files. The rest share one name. */
enum hs_io_limits { HS_IO_MOST_FILES = 10000 };

/* Sums up the calls of one kind and size on one file at one context. */
struct hs_io_sum {
    uint32_t context;
    uint32_t path;      /* definition id of a label */
    uint32_t kind;      /* enum hs_io_kind */
    uint32_t size_bits; /* how many bits it takes to write the size of each */
    uint64_t calls;
    uint64_t bytes;
    uint64_t total_ns;
};

/* One call, or a run of short ones that went into the same sum. Runs may overlap. */
struct hs_io_call {
    uint64_t start_ns;
    uint64_t duration_ns;
    uint64_t context;
    uint64_t path;
    uint64_t kind;
    uint64_t calls;
    uint64_t bytes;
    uint64_t total_ns; /* inside the calls */
};
