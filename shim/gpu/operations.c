/* The device's side: one tree and one trace for all streams, under the contexts of the launching calls. */
#include "core/labels.h"
#include "core/lock.h"
#include "core/pause.h"
#include "core/process.h"
#include "core/settings.h"
#include "gpu/parts.h"

/* Past this many entries in the tree, a kernel's shapes are no longer told apart. */
enum { MOST_SLOTS_FOR_SHAPES = 1 << 20 };

static struct label unknown_launch = {.name = "<unknown launch>"};
static struct label unified_memory = {.name = "<unified memory>"};
static struct label labels[HS_TALLY_KINDS] = {
    [HS_TALLY_KERNEL] = {.name = "<unnamed kernel>", .kind = HS_LABEL_GPU_KERNEL},
    [HS_TALLY_GRAPH] = {.name = "<graph>", .kind = HS_LABEL_GPU_KERNEL},
    [HS_TALLY_MEMSET] = {.name = "<memset>"},
    [HS_TALLY_COPY_H2D] = {.name = "<copy H2D>"},
    [HS_TALLY_COPY_D2H] = {.name = "<copy D2H>"},
    [HS_TALLY_COPY_D2D] = {.name = "<copy D2D>"},
    [HS_TALLY_COPY_H2H] = {.name = "<copy H2H>"},
    [HS_TALLY_COPY_P2P] = {.name = "<copy P2P>"},
    [HS_TALLY_COPY_UNKNOWN] = {.name = "<copy>"},
    [HS_TALLY_MIGRATE_H2D] = {.name = "<migration H2D>"},
    [HS_TALLY_MIGRATE_D2H] = {.name = "<migration D2H>"},
    [HS_TALLY_MIGRATE_D2D] = {.name = "<migration D2D>"},
};

#define SAMPLES(name, description)                                                                                     \
    { name, "GPU instruction samples" description, HS_UNIT_COUNT, true, 0 }

static struct metric all_samples = SAMPLES("GINS", "");
static struct metric stalled_samples = SAMPLES("GINS:STL_ANY", ": stalled for any reason");
static struct metric samples_by_stall[STALL_KINDS] = {
    [STALL_NONE] = SAMPLES("GINS:STL_NONE", ": issued"),
    [STALL_IFET] = SAMPLES("GINS:STL_IFET", ": waiting for an instruction or a branch"),
    [STALL_IDEP] = SAMPLES("GINS:STL_IDEP", ": waiting for an earlier result or shared memory"),
    [STALL_GMEM] = SAMPLES("GINS:STL_GMEM", ": waiting for global or local memory"),
    [STALL_TMEM] = SAMPLES("GINS:STL_TMEM", ": texture queue full"),
    [STALL_SYNC] = SAMPLES("GINS:STL_SYNC", ": waiting at a barrier"),
    [STALL_CMEM] = SAMPLES("GINS:STL_CMEM", ": waiting for constant memory"),
    [STALL_PIPE] = SAMPLES("GINS:STL_PIPE", ": pipeline busy"),
    [STALL_MTHR] = SAMPLES("GINS:STL_MTHR", ": too many memory operations in flight"),
    [STALL_NSEL] = SAMPLES("GINS:STL_NSEL", ": ready, but another warp was issued"),
    [STALL_OTHR] = SAMPLES("GINS:STL_OTHR", ": stalled for another reason"),
    [STALL_SLP] = SAMPLES("GINS:STL_SLP", ": asleep"),
};

static struct {
    mutex lock;
    struct tree *tree;
    struct trace trace;
    struct hs_gpu_account *account;
} side;

static bool open_side(void) {
    if (!side.tree && (side.tree = sys_allocate(sizeof *side.tree))) tree_init(side.tree, HS_DEVICE_SIDE);
    struct hs_block *block = side.tree ? store_add(HS_BLOCK_GPU_ACCOUNT, HS_DEVICE_SIDE, sizeof *side.account) : NULL;
    if (!block) return false;
    STORE(side.account, block_end(block));
    block_commit(block, sizeof *side.account);
    return true;
}

static bool acquire(void) {
    if (!process_has_file() || !mutex_acquire(&side.lock)) return false;
    if (side.account || open_side()) return true;
    mutex_release(&side.lock);
    return false;
}

static uint32_t launch_context(struct gpu_launch launch, struct label *otherwise) {
    return launch.context ? launch.context : tree_child(side.tree, 0, frame_of_label(otherwise));
}

static struct hs_tally *tally_of(struct gpu_launch launch, const struct gpu_operation *operation) {
    uint32_t parent =
        launch_context(launch, operation->kind >= HS_TALLY_MIGRATE_H2D ? &unified_memory : &unknown_launch);
    struct label *label = operation->kernel ? operation->kernel : &labels[operation->kind];
    struct hs_tally blank = {
        .context = parent ? tree_child(side.tree, parent, frame_of_label(label)) : 0,
        .kind = operation->kind,
        .device = operation->stream.device,
    };
    if (side.tree->slots_used < MOST_SLOTS_FOR_SHAPES) {
        blank.block_threads = operation->block_threads;
        blank.registers = operation->registers;
        blank.static_shared_bytes = operation->static_shared_bytes;
        blank.dynamic_shared_bytes = operation->dynamic_shared_bytes;
        blank.resident_blocks = operation->resident_blocks;
    }
    return blank.context ? tree_tally(side.tree, &blank) : NULL;
}

static void add_operation(struct hs_tally *tally, struct gpu_launch launch, const struct gpu_operation *operation) {
    bool is_timed = operation->start_ns && operation->end_ns >= operation->start_ns;
    uint64_t duration_ns = operation->end_ns - operation->start_ns;
    tally->blocks += operation->blocks;
    tally_add(tally, is_timed ? duration_ns : NOT_TIMED, operation->bytes);
    if (!is_timed) return;
    /* An error in aligning the clocks must not put it before its launch. */
    uint64_t latency_ns = launch.context ? max_u64(operation->start_ns, launch.time_ns) - launch.time_ns : 0;
    tally->latency_ns += latency_ns;
    struct hs_gpu_operation record = {
        .start_ns = launch.context ? launch.time_ns + latency_ns : operation->start_ns,
        .duration_ns = duration_ns,
        .context = tally->context,
        .latency_ns = latency_ns,
        .device = operation->stream.device,
        .stream = operation->stream.id,
        .bytes = operation->bytes,
    };
    if (settings.trace && !trace_append(&side.trace, HS_BLOCK_GPU_OPERATIONS, HS_DEVICE_SIDE, &record, sizeof record))
        side.account->lost_trace_records++;
}

void gpu_record(struct gpu_launch launch, const struct gpu_operation *operation) {
    if (!launch.time_ns || !acquire()) return;
    struct hs_tally *tally = launch.context || is_measuring(launch.time_ns) ? tally_of(launch, operation) : NULL;
    if (tally)
        add_operation(tally, launch, operation);
    else if (launch.context)
        side.account->lost_operations++;
    mutex_release(&side.lock);
}

void gpu_record_samples(uint32_t id, const char *file, const char *symbol, uint64_t offset,
                        const uint64_t counts[STALL_KINDS]) {
    struct gpu_launch launch = {0};
    bool is_wanted = gpu_find_launch(id, &launch) ? launch.time_ns != 0 : is_measuring(now_ns());
    struct label *label = label_for(HS_LABEL_GPU_CODE, symbol, file, 0);
    if (!is_wanted || !acquire()) return;
    uint32_t parent = launch_context(launch, &unknown_launch);
    uint32_t context = parent && label ? tree_child_at(side.tree, parent, label, offset) : 0;
    for (enum gpu_stall stall = 0; stall < STALL_KINDS; stall++) {
        uint64_t count = counts[stall];
        if (!count) continue;
        if (context && tree_add(side.tree, context, &all_samples, count, count)) {
            tree_add(side.tree, context, &samples_by_stall[stall], count, count);
            if (stall != STALL_NONE) tree_add(side.tree, context, &stalled_samples, count, count);
        } else {
            side.account->lost_samples += count;
        }
    }
    mutex_release(&side.lock);
}

void gpu_account(struct hs_gpu_account more) {
    if (!acquire()) return;
    side.account->overhead_ns += more.overhead_ns;
    side.account->lost_operations += more.lost_operations;
    side.account->lost_trace_records += more.lost_trace_records;
    side.account->lost_samples += more.lost_samples;
    mutex_release(&side.lock);
}

/* The tree may have been changing, so it stays. */
void gpu_operations_reset(void) { side = (__typeof__(side)){0}; }
