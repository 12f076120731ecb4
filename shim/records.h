/* The layout of a process's measurement file. docs/formats.md explains it.
 *
 * cffi reads this file too, so it has no includes, guards or attributes: C code includes format.h.
 * Integers are little-endian. Times are CLOCK_MONOTONIC nanoseconds unless their name says otherwise. */

#define HS_FORMAT_VERSION 1
#define HS_MAGIC 0x45504f4353435048 /* "HPCSCOPE" */

/* The file is a row of chunks, and a chunk is a row of blocks that ends at the first one of size 0. */
#define HS_CHUNK_BYTES 65536
#define HS_BLOCK_ALIGNMENT 64

#define HS_SIZE_LIMIT_REACHED 1000

enum hs_ending { HS_ENDING_NONE, HS_ENDING_EXIT, HS_ENDING_EXEC };

/* The first bytes of the first chunk. A process keeps its file when it execs. */
struct hs_file_header {
    uint64_t magic;
    uint32_t version;
    uint32_t ending; /* enum hs_ending */
    int32_t pid;
    int32_t parent_pid;
    int32_t rank; /* -1 without MPI */
    int32_t exit_status;
    uint64_t birth_ticks; /* the kernel's start time of the process, which tells reused pids apart */
    uint64_t pid_namespace;
    uint64_t start_ns;
    uint64_t start_epoch_ns; /* CLOCK_REALTIME at start_ns */
    uint64_t end_ns;
    uint64_t cpu_charged_ns; /* how much of the process's CPU clock is accounted for */

    /* The measured clock follows the monotonic one, but only inside this window and while not paused. */
    uint64_t window_start_ns;
    uint64_t window_end_ns;
    /* Bit 0 is set while paused. The others are the measured clock itself if so, and else how far it lags. */
    uint64_t pause_state;

    uint32_t unmeasured_threads;
    uint32_t storage_error; /* errno of the first failure to grow this file, or HS_SIZE_LIMIT_REACHED */

    /* Where the writer stands, so that the next program can go on after exec. */
    uint64_t chunk_count;
    uint64_t next_block; /* file offset of the free space in the chunk that small blocks share */
    uint32_t next_context;
    uint32_t next_definition;
    uint32_t next_thread;
    uint32_t reserved[13];
    char host[64];
};

enum hs_block_kind {
    HS_BLOCK_PROGRAM = 1, /* one hs_program */
    HS_BLOCK_MODULE,      /* one hs_module; base is its definition id */
    HS_BLOCK_LABEL,       /* one hs_label; base is its definition id */
    HS_BLOCK_METRIC,      /* one hs_metric; base is its definition id */
    HS_BLOCK_THREAD,      /* one hs_thread */
    HS_BLOCK_CONTEXTS,    /* hs_context records; base is the id of the first */
    HS_BLOCK_VALUES,      /* hs_value records */
    HS_BLOCK_SAMPLES,     /* packed hs_sample records; base is the time that the first one counts from */
    HS_BLOCK_NOTE,        /* one line of text for the user; base is an errno that goes with it, or 0 */
    HS_BLOCK_PADDING,     /* empty; fills a chunk, so that one that ends early is known to be damaged */
};

/* A record is written first and counted in `used` afterwards, so the file is valid at every instant. */
struct hs_block {
    uint32_t size; /* bytes, with this header */
    uint32_t used; /* bytes of records after this header */
    uint32_t kind; /* enum hs_block_kind */
    uint32_t thread;
    uint64_t base;
};

/* Followed by its arguments, each closed by a zero byte. */
struct hs_program {
    uint64_t start_ns;
};

/* Followed by the path, and by the whole ELF image if no file holds it (the vDSO). */
struct hs_module {
    uint64_t file_size; /* these two identify a file that has no build id */
    uint64_t file_mtime_ns;
    uint32_t path_bytes;
    uint32_t image_bytes;
    uint32_t build_id_bytes;
    uint8_t build_id[68];
};

enum hs_label_kind { HS_LABEL_PLACEHOLDER };

/* A frame that is not machine code. Followed by its name and its source file, each closed by a zero byte. */
struct hs_label {
    uint32_t kind; /* enum hs_label_kind */
};

enum hs_unit { HS_UNIT_COUNT, HS_UNIT_NANOSECONDS, HS_UNIT_BYTES };

/* Followed by its name and its description, each closed by a zero byte. */
struct hs_metric {
    uint32_t unit;    /* enum hs_unit */
    uint32_t sampled; /* whether hs_value.count counts samples, not calls */
};

struct hs_thread {
    uint64_t start_ns;
    uint64_t end_ns; /* 0 unless it ended before its process */
    uint64_t last_ns;
    uint32_t last_context; /* where it was last seen, at last_ns */
    int32_t tid;
    uint64_t overhead_ns;     /* spent inside the shim */
    uint64_t dropped_samples; /* no room for their call paths */
    uint64_t dropped_trace_records;
    uint64_t call_start_ns;
    uint64_t call_charged_ns; /* on the measured clock: waiting is accounted for up to here */
    uint32_t call_context;    /* the wrapped call that it is inside, or 0 */
    uint32_t period_us;       /* of REALTIME; a thread that goes much longer without a sample is waiting */
    char name[16];
};

/* A node of a thread's calling-context tree. Ids start at 1 and are unique in the process. */
struct hs_context {
    /* In a module: a link-time address inside the interrupted instruction or the call. In a label: a line, or 0. */
    uint64_t address;
    uint32_t parent; /* a smaller id, or 0 for an outermost frame */
    uint32_t origin; /* definition id of a module or label */
};

struct hs_value {
    uint32_t context;
    uint32_t metric; /* definition id */
    uint64_t total;
    uint64_t count;
};

/* Trace records are stored packed: each field in turn as an unsigned LEB128 number,
 * the first as the step from the record before it. */
struct hs_sample {
    uint64_t time_us;
    uint64_t context;
};
