/* What a GPU back end may ask of the vendor-neutral core. The core is part of libhpcscope.so, and each back end is a
 * library of its own, so that a program gets only the wrappers that were asked for.
 *
 * Nothing here is for signal handlers. Any thread may call anything, and the core holds no lock while it runs a back
 * end's code. Times are on the host's clock, `now_ns`. */
#pragma once

#include "core/call.h"
#include "core/cursor.h"

/* A function of a vendor's API. These live for ever. */
struct gpu_function {
    struct label label;
    enum hs_tally_kind kind; /* one of the host's */
};

#define GPU_FUNCTION(text, tally_kind)                                                                                 \
    { .label = {.name = (text), .kind = HS_LABEL_GPU_CALL}, .kind = (tally_kind) }

/* The call that an operation is charged to. */
struct gpu_launch {
    uint64_t time_ns; /* 0 while the measurement is paused; the operation is then passed over */
    uint32_t context; /* 0 if it is not known */
};

struct gpu_call {
    struct gpu_launch launch;
    uint64_t own_ns; /* the back end adds what it spent inside the call; that counts as overhead, not as the call's */
    /* The core's own. */
    struct gpu_function *function;
    struct call call;
};

static inline uint32_t gpu_device_id(enum hs_gpu_vendor vendor, uint32_t number) {
    return vendor + number * HS_GPU_VENDOR_SLOTS;
}

struct gpu_stream {
    uint32_t device; /* from gpu_device_id */
    uint64_t id;     /* the vendor's id or handle */
};

struct gpu_operation {
    enum hs_tally_kind kind; /* one of a device's */
    struct gpu_stream stream;
    uint64_t start_ns, end_ns; /* with a start of 0 or an end before it, the operation is counted without a time */
    uint64_t bytes;
    /* Of a kernel: see struct hs_tally. */
    struct label *kernel;
    uint64_t blocks;
    uint32_t block_threads, registers, static_shared_bytes, dynamic_shared_bytes, resident_blocks;
};

/* An operation whose end the back end has to ask for. */
struct gpu_watch {
    struct gpu_launch launch;
    struct gpu_operation operation;
    uint64_t returned_ns; /* these two are the back end's */
    void *handles[2];
    /* Runs on the flush thread, in order of launch. If the operation is over, this sets its times, lets go of the
     * handles and returns true. It must not wait. */
    bool (*finish)(struct gpu_watch *watch);
    bool is_counted; /* the core's own; starts false */
};

/* Why an instruction could not be issued. These become GINS:STL_NONE and its kin. */
enum gpu_stall {
    STALL_NONE,
    STALL_IFET,
    STALL_IDEP,
    STALL_GMEM,
    STALL_TMEM,
    STALL_SYNC,
    STALL_CMEM,
    STALL_PIPE,
    STALL_MTHR,
    STALL_NSEL,
    STALL_OTHR,
    STALL_SLP,
    STALL_KINDS,
};

/* Runs on the flush thread about once a second. `is_last` means that the program is about to exit or exec; if an exec
 * fails, more rounds follow. It may be NULL. */
typedef void gpu_flusher(bool is_last);

struct gpu_core {
    uint64_t (*now_ns)(void);

    /* Leaves the user a line in the summary and on stderr, once for each text. */
    void (*complain)(const char *text);

    /* Call this after the vendor's library has started, and before `watch`; a repeat is quick. It starts the flush
     * thread, and arranges for the last flush to come before that library's exit handlers. */
    void (*start)(enum hs_gpu_vendor vendor, gpu_flusher *flusher);
    /* Has the flush thread make a round now, and waits a few seconds at most for that if asked to. */
    void (*flush)(bool wait);

    /* Sets `call->launch`. Returns false inside another such call, whose launch it then gives, and while the
     * measurement is paused. Otherwise the call must be left, and `link` may be used until then. */
    bool (*enter)(struct gpu_call *call, struct gpu_function *function, const void *call_site);
    void (*link)(const struct gpu_call *call, enum hs_gpu_link_kind kind, struct gpu_stream stream, uint64_t event);
    void (*leave)(struct gpu_call *call, uint64_t allocated_bytes);
    /* Whether links are kept, which they are with -t. */
    bool wants_links;

    /* A lasting copy of a kernel's name, or NULL. */
    struct label *(*kernel)(const char *name);
    void (*describe_device)(uint32_t id, const struct hs_gpu_device *device, const char *name, const char *identity);

    /* There are three ways to record an operation: once it is over, */
    void (*record)(struct gpu_launch launch, const struct gpu_operation *operation);
    /* as soon as it is launched; if this returns false, it is counted without a time and the handles stay yours, */
    bool (*watch)(const struct gpu_watch *watch);
    /* or by an id that the vendor gives to both sides. An id serves any number of records, which may come first. */
    void (*expect)(uint32_t id, struct gpu_launch launch);
    void (*record_by_id)(uint32_t id, const struct gpu_operation *operation);

    /* Samples of one instruction, `offset` bytes after a symbol of a file that was dumped. */
    void (*record_samples)(uint32_t id, const char *file, const char *symbol, uint64_t offset,
                           const uint64_t counts[STALL_KINDS]);

    /* Keeps a GPU binary in the measurement's gpubins/, unless a file of that name is there. */
    void (*dump)(const char *name, const void *data, size_t bytes);

    /* Adds to the process's losses and overhead. */
    void (*account)(struct hs_gpu_account more);
};

/* NULL unless pyrun asked for this vendor and the process is measured. Quick. */
EXPORT const struct gpu_core *hpcscope_gpu_core(enum hs_gpu_vendor vendor);

/* Puts a device's clock on the host's. Each operation shows bounds for the offset between the two, and the estimate
 * moves only as far as it must, so it follows drift. Starts zeroed. */
struct gpu_clock {
    bool is_set;
    int64_t offset_ns;
};

/* The device's clock showed `device_ns` at some instant between two of the host's. */
static inline void gpu_clock_observe(struct gpu_clock *clock, uint64_t device_ns, uint64_t from_ns, uint64_t until_ns) {
    int64_t least = (int64_t)(from_ns - device_ns), most = (int64_t)(until_ns - device_ns);
    if (!clock->is_set || clock->offset_ns < least) clock->offset_ns = least;
    if (clock->offset_ns > most) clock->offset_ns = most;
    clock->is_set = true;
}

static inline uint64_t gpu_clock_to_host(const struct gpu_clock *clock, uint64_t device_ns) {
    return device_ns + (uint64_t)clock->offset_ns;
}
