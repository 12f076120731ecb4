/* The layout of a process's measurement file. docs/formats.md explains it.
 *
 * Some sources have a records.h of their own. cffi reads them all, so they have no includes, guards or attributes: C
 * code includes format.h. Integers are little-endian. Times are CLOCK_MONOTONIC nanoseconds unless their name says
 * otherwise. */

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

    uint32_t job_size; /* how many ranks the job has; 0 if that is not known */
    uint32_t reserved[12];
    char host[64];
};

enum hs_block_kind {
    HS_BLOCK_PROGRAM = 1,    /* one hs_program */
    HS_BLOCK_MODULE,         /* one hs_module; base is its definition id */
    HS_BLOCK_LABEL,          /* one hs_label; base is its definition id */
    HS_BLOCK_METRIC,         /* one hs_metric; base is its definition id */
    HS_BLOCK_THREAD,         /* one hs_thread */
    HS_BLOCK_CONTEXTS,       /* hs_context records; base is the id of the first */
    HS_BLOCK_VALUES,         /* hs_value records */
    HS_BLOCK_SAMPLES,        /* packed hs_sample records; base is the time that the first one counts from */
    HS_BLOCK_NOTE,           /* one line of text for the user; base is an errno that goes with it, or 0 */
    HS_BLOCK_PADDING,        /* empty; fills a chunk, so that one that ends early is known to be damaged */
    HS_BLOCK_TALLIES,        /* hs_tally records */
    HS_BLOCK_GPU_ACCOUNT,    /* one hs_gpu_account */
    HS_BLOCK_GPU_DEVICE,     /* one hs_gpu_device; base is its id */
    HS_BLOCK_CALLS,          /* hs_call records */
    HS_BLOCK_GPU_LINKS,      /* hs_gpu_link records */
    HS_BLOCK_GPU_OPERATIONS, /* hs_gpu_operation records */
    HS_BLOCK_MESSAGES,       /* hs_message records */
    HS_BLOCK_BINS,           /* hs_bin records */
    HS_BLOCK_COMMUNICATOR,   /* one hs_communicator, or more of its members; base is its number in the process */
    HS_BLOCK_OPENMP_EVENTS,  /* hs_openmp_event records */
    HS_BLOCK_CPUS,           /* a bit for each CPU that a rank's program could use when it started */
    HS_BLOCK_REGION_EVENTS,  /* hs_region_event records */
    HS_BLOCK_IO_SUMS,        /* hs_io_sum records */
    HS_BLOCK_IO_CALLS,       /* hs_io_call records */
    HS_BLOCK_HEAP_SITES,     /* hs_heap_site records */
    HS_BLOCK_HEAP_ACCOUNT,   /* one hs_heap_account */
    HS_BLOCK_HEAP_CHANGES,   /* hs_heap_change records */
    HS_BLOCK_VISITS,         /* words, as calls/records.h explains */
};

/* A bit for each kind of block that holds a trace. `base` is as for samples, and all but visits are packed. */
enum hs_block_sets {
    HS_TRACE_BLOCKS = 1 << HS_BLOCK_SAMPLES | 1 << HS_BLOCK_CALLS | 1 << HS_BLOCK_GPU_LINKS |
                      1 << HS_BLOCK_GPU_OPERATIONS | 1 << HS_BLOCK_MESSAGES | 1 << HS_BLOCK_OPENMP_EVENTS |
                      1 << HS_BLOCK_REGION_EVENTS | 1 << HS_BLOCK_IO_CALLS | 1 << HS_BLOCK_HEAP_CHANGES |
                      1 << HS_BLOCK_VISITS
};

/* As a block's thread: work on GPUs. Its contexts hang from those of the calls that launched it. */
#define HS_DEVICE_SIDE 0xffffffff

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

enum hs_label_kind {
    HS_LABEL_PLACEHOLDER,
    HS_LABEL_GPU_CALL,   /* a function of a GPU's API */
    HS_LABEL_GPU_KERNEL, /* the name may be mangled */
    HS_LABEL_GPU_CODE,   /* a symbol, and a file in gpubins/; a context's address is an offset from that symbol */
    HS_LABEL_MPI_CALL,
    HS_LABEL_PYTHON, /* a function */
    HS_LABEL_REGION,
    HS_LABEL_PATH, /* what I/O was done on; in no context */
};

/* A frame that is not machine code. Followed by its name, its source file and perhaps the line of its
 * definition in decimal, each closed by a zero byte. */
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

enum hs_tally_kind {
    /* Calls on the host. */
    HS_TALLY_CALL,
    HS_TALLY_ALLOCATE,
    HS_TALLY_FREE,
    HS_TALLY_SYNC_DEVICE,
    HS_TALLY_SYNC_STREAM,
    HS_TALLY_SYNC_EVENT,
    HS_TALLY_STREAM_WAIT,
    /* Operations on a device. */
    HS_TALLY_KERNEL,
    HS_TALLY_GRAPH, /* a whole graph, whose nodes cannot be seen */
    HS_TALLY_MEMSET,
    HS_TALLY_COPY_H2D,
    HS_TALLY_COPY_D2H,
    HS_TALLY_COPY_D2D,
    HS_TALLY_COPY_H2H,
    HS_TALLY_COPY_P2P,
    HS_TALLY_COPY_UNKNOWN,
    HS_TALLY_MIGRATE_H2D, /* of unified memory */
    HS_TALLY_MIGRATE_D2H,
    HS_TALLY_MIGRATE_D2D,
    HS_TALLY_KINDS,
};

/* Sums up the calls or operations at one context. Kernels have one for each device and shape. */
struct hs_tally {
    uint32_t context;
    uint32_t kind; /* enum hs_tally_kind */
    uint64_t count;
    uint64_t timed; /* how many of them had a usable time; the next four are about those */
    uint64_t total_ns;
    uint64_t shortest_ns;
    uint64_t longest_ns;
    uint64_t latency_ns; /* from the start of the launching call to that of the operation */
    uint64_t bytes;
    uint64_t blocks;
    uint32_t device;
    /* A kernel's shape; 0 where it is not known. */
    uint32_t block_threads;
    uint32_t registers; /* of each thread */
    uint32_t static_shared_bytes;
    uint32_t dynamic_shared_bytes;
    uint32_t resident_blocks; /* on one multiprocessor, if the vendor's runtime says; else the reader works it out */
};

enum hs_gpu_vendor { HS_GPU_NVIDIA = 1, HS_GPU_AMD, HS_GPU_OPENCL };

/* A device's id is its vendor plus this many times the vendor's number for it. */
#define HS_GPU_VENDOR_SLOTS 8

/* Followed by its name, and by a text that is the same in every process that uses it, each closed by a zero byte. */
struct hs_gpu_device {
    uint32_t multiprocessors;
    uint32_t warp_threads;
    uint32_t compute_major;
    uint32_t compute_minor;
    /* What one multiprocessor holds; 0 where it is not known. */
    uint32_t most_warps;
    uint32_t most_blocks;
    uint32_t most_registers;
    uint32_t most_shared_bytes;
};

struct hs_gpu_account {
    uint64_t overhead_ns;        /* spent on recording the device's side */
    uint64_t lost_operations;    /* dropped by the vendor's library, or for want of room */
    uint64_t lost_trace_records; /* of operations that were counted */
    uint64_t lost_samples;       /* of instructions */
};

enum hs_bin_kind {
    HS_BIN_CALLS,        /* the total is their time */
    HS_BIN_FAILED_POLLS, /* the same for polls that found nothing, which are not among those */
    /* The total is bytes, and the key is how many bits it takes to write the size of each. */
    HS_BIN_SENT,
    HS_BIN_RECEIVED,
    HS_BIN_COLLECTIVE,
    HS_BIN_ONE_SIDED,
    HS_BIN_FILE_READ,
    HS_BIN_FILE_WRITTEN,
    /* The total is bytes, the key is the partner's rank in the job, and the context is 0. */
    HS_BIN_SENT_TO,
    HS_BIN_KINDS,
};

/* Sums up the MPI calls or messages of one kind and key at one context. */
struct hs_bin {
    uint32_t context;
    uint32_t kind; /* enum hs_bin_kind */
    uint64_t key;
    uint64_t count;
    uint64_t total;
};

/* Followed by hs_rank_run records: its members in order, and then those of the remote group if it has one. */
struct hs_communicator {
    uint64_t identity; /* the same in all of its members, and in no other communicator */
    uint32_t size;
    uint32_t remote_size;
};

/* Ranks in the job, or -1 for processes of another job. */
struct hs_rank_run {
    int32_t first;
    int32_t step;
    uint32_t count;
};

/* Trace records are stored packed: each field in turn as an unsigned LEB128 number. The first is a time, and is stored
 * as twice the step from the record before it, or for a step back as twice its length less one. */
struct hs_sample {
    uint64_t time_us;
    uint64_t context;
};

struct hs_call {
    uint64_t start_ns;
    uint64_t duration_ns;
    uint64_t context;
};

enum hs_openmp_kind {
    HS_OPENMP_FORK, /* these two are on the thread that opens the region */
    HS_OPENMP_JOIN,
    HS_OPENMP_BEGIN, /* and these on the others */
    HS_OPENMP_END,
    HS_OPENMP_BARRIER_ENTER,
    HS_OPENMP_BARRIER_EXIT,
    HS_OPENMP_WAIT_ENTER, /* for tasks, or anything else that not the whole team waits for */
    HS_OPENMP_WAIT_EXIT,
    HS_OPENMP_TASK_BEGIN, /* only of a task that interrupts a barrier or a wait */
    HS_OPENMP_TASK_END,
};

struct hs_openmp_event {
    uint64_t time_ns;
    uint64_t kind;    /* enum hs_openmp_kind */
    uint64_t region;  /* counts the executions of all regions in the program */
    uint64_t barrier; /* counts those inside the region, from 1; 0 for the one that closes it, and for other kinds */
    uint64_t context;
};

enum hs_gpu_link_kind {
    HS_LINK_AWAIT_DEVICE, /* the host waited for all work on the device */
    HS_LINK_AWAIT_STREAM,
    HS_LINK_AWAIT_EVENT,
    HS_LINK_AWAIT_OWN,   /* for what this call launched: a blocking copy */
    HS_LINK_POLL_STREAM, /* the host asked, and the work was not done; if it was, that counts as waiting for it */
    HS_LINK_POLL_EVENT,
    HS_LINK_MARK,        /* from now on, the event stands for the stream's work so far */
    HS_LINK_MARK_OWN,    /* from now on, the event stands for what this call launched */
    HS_LINK_STREAM_WAIT, /* the stream's later work waits for the event */
    HS_LINK_SUBMIT,      /* what this call launched belongs to the stream, wherever it runs: a graph */
};

/* What a call did with streams and events. These are the vendor's ids or handles. */
struct hs_gpu_link {
    uint64_t call_start_ns;
    uint64_t kind; /* enum hs_gpu_link_kind */
    uint64_t device;
    uint64_t stream;
    uint64_t event;
};

/* Its launch is the call that has its context's parent, and that started `latency_ns` before it. */
struct hs_gpu_operation {
    uint64_t start_ns;
    uint64_t duration_ns;
    uint64_t context;
    uint64_t latency_ns;
    uint64_t device;
    uint64_t stream;
    uint64_t bytes;
};

enum hs_message_kind {
    HS_MESSAGE_SEND,
    HS_MESSAGE_POST,       /* a receive was started, or a matched probe took a message; with what it asked for */
    HS_MESSAGE_RECEIVE,    /* a receive is complete; with what it got */
    HS_MESSAGE_PROBE,      /* a message was seen and left */
    HS_MESSAGE_COLLECTIVE, /* the partner is the root */
    HS_MESSAGE_ONE_SIDED,
    HS_MESSAGE_COMPLETE, /* any other request is */
    HS_MESSAGE_CANCELLED,
    HS_MESSAGE_POLLS, /* the call stands for a run of failed polls: `request` of them, which took `bytes` nanoseconds */
};

/* What an MPI call did. A call may have several, or none. */
struct hs_message {
    uint64_t call_start_ns;
    uint64_t kind;         /* enum hs_message_kind */
    uint64_t communicator; /* its number in the process; 0 for none */
    uint64_t partner;      /* its rank in the job, plus one; 0 for any or none */
    uint64_t tag;          /* plus one; 0 for any or none */
    uint64_t bytes;
    uint64_t request; /* 0 if the call did it all. Once a request is complete, its number may be used again */
};
