/* CUPTI's activity records: what ran on the devices. They come in buffers, late, and on any thread. */
#include <stdio.h>
#include <stdlib.h>

#include "gpu/nvidia/nvidia.h"

enum { BUFFER_BYTES = 1 << 20 };

static bool is_on_our_clock;
static uint64_t last_delivery_ns;

/* From CUPTI's own clock, which may be set at any time, to ours. The quickest of a few readings is the surest. */
static uint64_t clock_offset(void) {
    uint64_t offset_ns = 0, least_ns = UINT64_MAX;
    for (int i = 0; i < 3 && !is_on_our_clock; i++) {
        uint64_t before_ns = core->now_ns(), theirs_ns = 0;
        if (cupti.GetTimestamp(&theirs_ns) != CUPTI_SUCCESS) break;
        uint64_t spent_ns = core->now_ns() - before_ns;
        if (spent_ns < least_ns) least_ns = spent_ns, offset_ns = before_ns + spent_ns / 2 - theirs_ns;
    }
    return offset_ns;
}

static struct gpu_operation operation(enum hs_tally_kind kind, uint32_t device, uint32_t stream, uint64_t start,
                                      uint64_t end, uint64_t offset_ns) {
    return (struct gpu_operation){
        .kind = kind,
        .stream = {gpu_device_id(HS_GPU_NVIDIA, device), stream},
        .start_ns = start && end >= start ? start + offset_ns : 0,
        .end_ns = end + offset_ns,
    };
}

#define OPERATION(kind, record, offset_ns)                                                                             \
    operation(kind, (record)->deviceId, (record)->streamId, (record)->start, (record)->end, offset_ns)

static void add_kernel(const CUpti_ActivityKernel9 *record, uint64_t offset_ns) {
    struct gpu_operation kernel = OPERATION(HS_TALLY_KERNEL, record, offset_ns);
    kernel.kernel = core->kernel(record->name);
    kernel.blocks = (uint64_t)record->gridX * (uint64_t)record->gridY * (uint64_t)record->gridZ;
    kernel.block_threads = (uint32_t)record->blockX * (uint32_t)record->blockY * (uint32_t)record->blockZ;
    kernel.registers = record->registersPerThread;
    kernel.static_shared_bytes = (uint32_t)record->staticSharedMemory;
    kernel.dynamic_shared_bytes = (uint32_t)record->dynamicSharedMemory;
    core->record_by_id(record->correlationId, &kernel);
}

/* An array lives on a device. */
static enum hs_tally_kind direction(uint8_t kind) {
    switch (kind) {
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOD:
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOA: return HS_TALLY_COPY_H2D;
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOH:
    case CUPTI_ACTIVITY_MEMCPY_KIND_ATOH: return HS_TALLY_COPY_D2H;
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOD:
    case CUPTI_ACTIVITY_MEMCPY_KIND_ATOA:
    case CUPTI_ACTIVITY_MEMCPY_KIND_ATOD:
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOA: return HS_TALLY_COPY_D2D;
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOH: return HS_TALLY_COPY_H2H;
    case CUPTI_ACTIVITY_MEMCPY_KIND_PTOP: return HS_TALLY_COPY_P2P;
    default: return HS_TALLY_COPY_UNKNOWN;
    }
}

static void add_bytes(uint32_t id, struct gpu_operation transfer, uint64_t bytes) {
    transfer.bytes = bytes;
    core->record_by_id(id, &transfer);
}

/* No call causes these, and only the device's end of one has a number. */
static void add_migration(const CUpti_ActivityUnifiedMemoryCounter2 *record, uint64_t offset_ns) {
    enum hs_tally_kind kind;
    switch (record->counterKind) {
    case CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD: kind = HS_TALLY_MIGRATE_H2D; break;
    case CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOH: kind = HS_TALLY_MIGRATE_D2H; break;
    case CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOD: kind = HS_TALLY_MIGRATE_D2D; break;
    default: return;
    }
    uint32_t device = kind == HS_TALLY_MIGRATE_D2H ? record->srcId : record->dstId;
    add_bytes(0, operation(kind, device, UINT32_MAX, record->start, record->end, offset_ns), record->value);
}

static void add_device(const CUpti_ActivityDevice5 *record) {
    if (!record->isCudaVisible) return;
    struct hs_gpu_device device = {
        .multiprocessors = record->numMultiprocessors,
        .warp_threads = record->numThreadsPerWarp,
        .compute_major = record->computeCapabilityMajor,
        .compute_minor = record->computeCapabilityMinor,
        .most_warps = record->maxWarpsPerMultiprocessor,
        .most_blocks = record->maxBlocksPerMultiprocessor,
        .most_registers = record->maxRegistersPerMultiprocessor,
        .most_shared_bytes = record->maxSharedMemoryPerMultiprocessor,
    };
    const CUuuid *uuid = record->isMigEnabled ? &record->migUuid : &record->uuid;
    char identity[2 * sizeof uuid->bytes + 1];
    for (size_t i = 0; i < sizeof uuid->bytes; i++) snprintf(identity + 2 * i, 3, "%02x", (uint8_t)uuid->bytes[i]);
    core->describe_device(gpu_device_id(HS_GPU_NVIDIA, record->id), &device, record->name ? record->name : "",
                          identity);
}

static void add_record(const void *record, uint64_t offset_ns) {
    const CUpti_ActivityMemcpy5 *copy = record;
    const CUpti_ActivityMemcpyPtoP4 *peer_copy = record;
    const CUpti_ActivityMemset4 *fill = record;
    switch (((const CUpti_Activity *)record)->kind) {
    case CUPTI_ACTIVITY_KIND_KERNEL:
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL: add_kernel(record, offset_ns); break;
    case CUPTI_ACTIVITY_KIND_MEMCPY:
        add_bytes(copy->correlationId, OPERATION(direction(copy->copyKind), copy, offset_ns), copy->bytes);
        break;
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
        add_bytes(peer_copy->correlationId, OPERATION(HS_TALLY_COPY_P2P, peer_copy, offset_ns), peer_copy->bytes);
        break;
    case CUPTI_ACTIVITY_KIND_MEMSET:
        add_bytes(fill->correlationId, OPERATION(HS_TALLY_MEMSET, fill, offset_ns), fill->bytes);
        break;
    case CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER: add_migration(record, offset_ns); break;
    case CUPTI_ACTIVITY_KIND_DEVICE: add_device(record); break;
    default: break;
    }
}

static void give_buffer(uint8_t **buffer, size_t *bytes, size_t *most_records) {
    *buffer = malloc(BUFFER_BYTES);
    *bytes = *buffer ? BUFFER_BYTES : 0;
    *most_records = 0;
}

static __thread bool is_flush_thread;

static uint64_t take_dropped_count(void) {
    size_t dropped = 0;
    if (library_is_usable()) cupti.ActivityGetNumDroppedRecords(NULL, 0, &dropped);
    return dropped;
}

static void take_buffer(CUcontext context, uint32_t stream, uint8_t *buffer, size_t bytes, size_t valid_bytes) {
    (void)context, (void)stream, (void)bytes;
    uint64_t began_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID), offset_ns = clock_offset();
    CUpti_Activity *record = NULL;
    CUptiResult result = CUPTI_ERROR_MAX_LIMIT_REACHED;
    while (valid_bytes && (result = cupti.ActivityGetNextRecord(buffer, valid_bytes, &record)) == CUPTI_SUCCESS)
        add_record(record, offset_ns);
    if (result != CUPTI_ERROR_MAX_LIMIT_REACHED) library_complain("some GPU operations could not be read", result);
    free(buffer);
    STORE(last_delivery_ns, core->now_ns());
    uint64_t spent_ns = is_flush_thread ? 0 : clock_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns;
    core->account((struct hs_gpu_account){.overhead_ns = spent_ns, .lost_operations = take_dropped_count()});
}

/* A forced flush also gives up on operations that are still running, so it is only for the end. */
void activity_flush(bool force) {
    if (!library_is_usable()) return;
    CUptiResult result = cupti.ActivityFlushAll(force ? CUPTI_ACTIVITY_FLAG_FLUSH_FORCED : 0);
    if (result != CUPTI_SUCCESS) library_complain("GPU operations may be missing", result);
}

void activity_flush_round(bool is_last) {
    is_flush_thread = true;
    activity_flush(is_last);
    /* Records may have been dropped since the last buffer came. */
    core->account((struct hs_gpu_account){.lost_operations = take_dropped_count()});
}

/* CUPTI keeps a buffer while any operation in it is unfinished, and on a busy GPU the flush thread may always find one
 * that is. Just after a synchronisation there is none. */
void activity_flush_if_overdue(void) {
    uint64_t due_ns = LOAD(last_delivery_ns) + (uint64_t)NS_PER_SECOND * 5 / 4, now = core->now_ns();
    if (now < due_ns) return;
    STORE(last_delivery_ns, now);
    activity_flush(false);
}

bool activity_enable(bool serialise_kernels) {
    last_delivery_ns = core->now_ns();
    is_on_our_clock = cupti.ActivityRegisterTimestampCallback(core->now_ns) == CUPTI_SUCCESS;
    CUptiResult result = cupti.ActivityRegisterCallbacks(give_buffer, take_buffer);
    CUpti_ActivityKind kernels = serialise_kernels ? CUPTI_ACTIVITY_KIND_KERNEL : CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
    if (result == CUPTI_SUCCESS) result = cupti.ActivityEnable(kernels);
    if (result != CUPTI_SUCCESS) {
        library_complain("no GPU work is measured", result);
        return false;
    }
    static const CUpti_ActivityKind others[] = {CUPTI_ACTIVITY_KIND_DEVICE, CUPTI_ACTIVITY_KIND_MEMCPY,
                                                CUPTI_ACTIVITY_KIND_MEMCPY2, CUPTI_ACTIVITY_KIND_MEMSET};
    for (size_t i = 0; i < COUNT(others); i++)
        if ((result = cupti.ActivityEnable(others[i])) != CUPTI_SUCCESS)
            library_complain("some copies, memsets or facts about the GPU are missing", result);
    return true;
}

static CUptiResult migrations_result;

/* This must come after the driver's start. The first context is a second chance, if we were loaded too late for that.
 */
void activity_enable_migrations(void) {
    static bool has_run;
    if (__atomic_exchange_n(&has_run, true, __ATOMIC_ACQ_REL)) return;
#define COUNTER(direction)                                                                                             \
    {CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_SCOPE_PROCESS_ALL_DEVICES,                                                  \
     CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_##direction, 0, 1}
    CUpti_ActivityUnifiedMemoryCounterConfig counters[] = {COUNTER(HTOD), COUNTER(DTOH), COUNTER(DTOD)};
    CUptiResult result = cupti.ActivityConfigureUnifiedMemoryCounter(counters, COUNT(counters));
    if (result == CUPTI_SUCCESS) result = cupti.ActivityEnable(CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER);
    STORE(migrations_result, result);
}

void activity_note_managed_memory(void) {
    CUptiResult result = __atomic_exchange_n(&migrations_result, CUPTI_SUCCESS, __ATOMIC_ACQ_REL);
    if (result != CUPTI_SUCCESS) library_complain("migrations of unified memory are not measured", result);
}
