/* libcupti: the Activity API. Each thread fills a buffer of its own. A worker delivers those that are full, late and
 * newest first, and no buffer is delivered unforced while any of its work is unfinished. */
#include "standin.h"

struct buffer {
    uint8_t *start;
    size_t bytes, used, records, most_records;
    uint64_t finished_ns;
    pthread_t filler;
    bool is_full;
    struct buffer *next;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER, delivering = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
static struct buffer *buffers;
static CUpti_BuffersCallbackRequestFunc request;
static CUpti_BuffersCallbackCompleteFunc complete;
static CUpti_TimestampCallbackFunc tools_clock;
static bool enabled[CUPTI_ACTIVITY_KIND_COUNT], counted[CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_COUNT];
static bool has_enabled, has_counters;
static uint64_t clock_offset_ns, dropped, kernels;
static struct { uint64_t buffer_records, drop, untimed, reversed, stray, garbled, fatal; } every;

bool activity_is_enabled(CUpti_ActivityKind kind) { return enabled[kind]; }

static void align_clocks(void) {
    for (uint64_t least_ns = UINT64_MAX, i = 0; i < 20; i++) {
        uint64_t before_ns = standin_now_ns(), theirs_ns = 0;
        if (tools_clock)
            theirs_ns = tools_clock();
        else
            cuptiGetTimestamp(&theirs_ns);
        uint64_t spent_ns = standin_now_ns() - before_ns;
        if (spent_ns < least_ns) least_ns = spent_ns, clock_offset_ns = theirs_ns - before_ns - spent_ns / 2;
    }
}

/* All the timed records have their start and end at the same place. */
static void blank_unfinished(struct buffer *buffer, uint64_t now_ns) {
    _Static_assert(offsetof(CUpti_ActivityKernel10, start) == offsetof(CUpti_ActivityMemcpy6, start), "");
    CUpti_Activity *record = NULL;
    while (cuptiActivityGetNextRecord(buffer->start, buffer->used, &record) == CUPTI_SUCCESS) {
        CUpti_ActivityMemcpy6 *timed = (void *)record;
        if (record->kind != CUPTI_ACTIVITY_KIND_DEVICE && timed->end > now_ns + clock_offset_ns)
            timed->start = timed->end = 0;
    }
}

static CUptiResult deliver(bool only_full, bool force) {
    REFUSE_IF(pthread_mutex_lock(&delivering) != 0, INVALID_OPERATION);
    uint64_t now_ns = standin_now_ns();
    struct buffer *ready = NULL, **last = &ready;
    pthread_mutex_lock(&lock);
    for (struct buffer **link = &buffers, *buffer; (buffer = *link);) {
        if (force || (buffer->finished_ns <= now_ns && (buffer->is_full || !only_full))) {
            *link = buffer->next;
            *last = buffer;
            *(last = &buffer->next) = NULL;
        } else {
            link = &buffer->next;
        }
    }
    pthread_mutex_unlock(&lock);
    for (struct buffer *buffer; (buffer = ready); free(buffer)) {
        ready = buffer->next;
        if (buffer->finished_ns > now_ns) blank_unfinished(buffer, now_ns);
        standin_log("delivered: %zu", buffer->records);
        complete(NULL, 0, buffer->start, buffer->bytes, buffer->used);
    }
    pthread_mutex_unlock(&delivering);
    return CUPTI_SUCCESS;
}

static void *work_for_ever(void *unused) {
    while (standin_stage != ENDED && standin_tool) {
        deliver(true, false);
        usleep(5000);
    }
    return unused;
}

static struct buffer *own_buffer(size_t room) {
    struct buffer *buffer = buffers;
    while (buffer && buffer->filler != pthread_self()) buffer = buffer->next;
    if (buffer && buffer->used + room <= buffer->bytes && buffer->records < buffer->most_records) return buffer;
    if (buffer) buffer->is_full = true;
    struct buffer fresh = {.filler = pthread_self(), .next = buffers};
    request(&fresh.start, &fresh.bytes, &fresh.most_records);
    if (!fresh.start || (uintptr_t)fresh.start % 8 || fresh.bytes < 1 << 20) standin_log("refused: a bad buffer");
    if (!fresh.most_records || fresh.most_records > every.buffer_records) fresh.most_records = every.buffer_records;
    return buffers = memcpy(malloc(sizeof fresh), &fresh, sizeof fresh);
}

static void append(const void *record, size_t bytes, uint64_t finished_ns) {
    pthread_mutex_lock(&lock);
    struct buffer *buffer = own_buffer(bytes);
    memcpy(buffer->start + buffer->used, record, bytes);
    buffer->used += bytes;
    bool is_fresh = buffer->records++ == 0;
    if (buffer->finished_ns < finished_ns) buffer->finished_ns = finished_ns;
    size_t waiting = 0;
    for (buffer = buffers; buffer && is_fresh; buffer = buffer->next) waiting++;
    pthread_mutex_unlock(&lock);
    /* A starved worker must not make the memory grow. */
    if (waiting > 8) deliver(true, false);
}

#define APPEND(type, ...) append(&(type){__VA_ARGS__}, sizeof(type), work->start_ns + work->duration_ns)
#define TIMES .start = start, .end = end
#define PLACE .deviceId = work->device, .contextId = 1, .streamId = work->stream, .correlationId = id

void activity_submit(const struct work *work) {
    CUpti_ActivityKind kind = work->kind;
    if (kind == CUPTI_ACTIVITY_KIND_KERNEL && !enabled[kind]) kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
    if (!enabled[kind]) return;
    uint64_t start = work->start_ns + clock_offset_ns, end = start + work->duration_ns;
    uint32_t id = work->id;
    if (work->kind == CUPTI_ACTIVITY_KIND_KERNEL) {
        uint64_t number = __atomic_add_fetch(&kernels, 1, __ATOMIC_RELAXED);
#define IS_TURN(fault) (every.fault && number % every.fault == 0)
        if (IS_TURN(fatal)) return deliver(false, true), standin_give_up();
        if (IS_TURN(drop)) return (void)__atomic_add_fetch(&dropped, 1, __ATOMIC_RELAXED);
        if (IS_TURN(untimed)) start = end = 0;
        if (IS_TURN(reversed)) end = start - 5;
        if (IS_TURN(stray)) id += 1u << 30;
        if (IS_TURN(garbled)) kind = CUPTI_ACTIVITY_KIND_INVALID;
    }
    switch (work->kind) {
    case CUPTI_ACTIVITY_KIND_KERNEL:
        return APPEND(CUpti_ActivityKernel10, kind, TIMES, PLACE, .name = work->name, .gridX = work->grid[0],
                      .gridY = work->grid[1], .gridZ = work->grid[2], .blockX = work->block[0],
                      .blockY = work->block[1], .blockZ = work->block[2], .registersPerThread = work->registers,
                      .dynamicSharedMemory = work->shared_bytes);
    case CUPTI_ACTIVITY_KIND_MEMCPY:
        return APPEND(CUpti_ActivityMemcpy6, kind, work->direction, TIMES, PLACE, .bytes = work->bytes,
                      .runtimeCorrelationId = work->runtime_id, .copyCount = 1);
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
        return APPEND(CUpti_ActivityMemcpyPtoP4, kind, work->direction, TIMES, PLACE, .bytes = work->bytes);
    case CUPTI_ACTIVITY_KIND_MEMSET: return APPEND(CUpti_ActivityMemset4, kind, TIMES, PLACE, .bytes = work->bytes);
    case CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER: {
        /* The host's end has no meaningful number, and neither has the stream. */
        bool is_to_host = work->direction == CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOH;
        if (!counted[work->direction]) return;
        return APPEND(CUpti_ActivityUnifiedMemoryCounter3, kind, work->direction, work->bytes, TIMES,
                      .srcId = is_to_host ? work->device : 99, .dstId = is_to_host ? 99 : work->device, .streamId = id);
    }
    default:
        return APPEND(CUpti_ActivityDevice5, kind, .id = work->device, .name = "Stand-in GPU", .isCudaVisible = true,
                      .uuid = {{(char)(work->device + 0xA0)}}, .numThreadsPerWarp = 32, .numMultiprocessors = 132,
                      .computeCapabilityMajor = 9, .maxWarpsPerMultiprocessor = 64, .maxBlocksPerMultiprocessor = 32,
                      .maxRegistersPerMultiprocessor = 65536, .maxSharedMemoryPerMultiprocessor = 233472);
    }
}

void activity_check_end(void) {
    pthread_mutex_lock(&delivering);
    if (buffers) standin_log("refused: the driver ended before a last flush");
    if (dropped) standin_log("refused: nobody asked about the last dropped records");
    pthread_mutex_unlock(&delivering);
}

CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc clock) {
    ADMIT();
    REFUSE_IF(!clock || has_enabled, INVALID_PARAMETER);
    tools_clock = clock;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc give,
                                           CUpti_BuffersCallbackCompleteFunc take) {
    ADMIT();
    REFUSE_IF(!give || !take || request, INVALID_PARAMETER);
    request = give;
    complete = take;
    every = (__typeof__(every)){NUMBER("BUFFER_RECORDS", 1 << 30),
                                NUMBER("DROP", 0),
                                NUMBER("UNTIMED", 0),
                                NUMBER("REVERSED", 0),
                                NUMBER("STRAY", 0),
                                NUMBER("GARBLED", 0),
                                NUMBER("FATAL", 0)};
    pthread_t worker;
    pthread_create(&worker, NULL, work_for_ever, NULL);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityConfigureUnifiedMemoryCounter(CUpti_ActivityUnifiedMemoryCounterConfig *counters,
                                                       uint32_t count) {
    ADMIT();
    REFUSE_IF(standin_stage != STARTED, NOT_INITIALIZED);
    REFUSE_IF(enabled[CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER], INVALID_OPERATION);
    for (uint32_t i = 0; i < count; i++) counted[counters[i].kind] = counters[i].enable;
    has_counters = true;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
    ADMIT();
    REFUSE_IF(!request, NOT_INITIALIZED);
    REFUSE_IF(kind == CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER && !has_counters, NOT_READY);
    if (!has_enabled) align_clocks();
    has_enabled = enabled[kind] = true;
    REFUSE_IF(enabled[CUPTI_ACTIVITY_KIND_KERNEL] && enabled[CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL], NOT_COMPATIBLE);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityFlushAll(uint32_t flags) {
    ADMIT();
    REFUSE_IF(!request, INVALID_OPERATION);
    return deliver(false, flags & CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext context, uint32_t stream, size_t *count) {
    ADMIT();
    REFUSE_IF(context || stream || !count, INVALID_PARAMETER);
    *count = __atomic_exchange_n(&dropped, 0, __ATOMIC_RELAXED);
    return CUPTI_SUCCESS;
}
