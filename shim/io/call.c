/* The source of -e IO: locates and times each wrapped call, and says what it has done to which file. */
#include "core/call_steps.h"
#include "core/process.h"
#include "core/settings.h"
#include "core/stdio_buffer.h"
#include "io/parts.h"

enum { CALLS_BETWEEN_SELF_TIMINGS = 61, LONGEST_USUAL_OVERHEAD_NS = 10000 };

static struct label all_streams = {.name = "<all streams>", .kind = HS_LABEL_PATH};

bool io_is_measuring(void) {
    bool has_window = settings.start_epoch_ns || settings.end_epoch_ns;
    return is_measuring(has_window ? now_ns() : store_header->window_start_ns);
}

static bool configure(char **environment) { return setting(environment, "HPCSCOPE_IO"); }

static void settle_thread(struct thread *thread, void *opaque) {
    struct io_thread *state = opaque;
    streams_settle(thread, state, false);
    if (state->deferred_count) record_deferred(thread, state);
    close_runs(thread, state);
}

static void stop_thread(struct thread *thread, void *opaque) {
    struct io_thread *state = opaque;
    streams_settle(thread, state, true);
    stream_close(&state->trace.stream);
}

static void on_exec(struct thread *thread, void *state, bool starting) {
    if (starting) settle_thread(thread, state);
}

SOURCE(source) = {
    .state_bytes = sizeof(struct io_thread),
    .configure = configure,
    .stop_thread = stop_thread,
    .settle_thread = settle_thread,
    .on_exec = on_exec,
};

/* When the shim's own time starts, less what reading the clock adds to it. */
static uint64_t start_self_timing(void) {
    uint64_t first = now_ns(), second = now_ns();
    return second + (second - first);
}

static void end_self_timing(struct thread *thread, uint64_t began_ns) {
    uint64_t spent_ns = max_u64(now_ns(), began_ns) - began_ns;
    thread->record->overhead_ns += min_u64(spent_ns, LONGEST_USUAL_OVERHEAD_NS) * CALLS_BETWEEN_SELF_TIMINGS;
}

static bool flushes_all(const struct io_call *call) { return call->role == IO_FLUSHES && !call->stream; }

static bool opens(const struct io_call *call) { return call->role == IO_OPENS || call->role == IO_REOPENS; }
static bool closes(const struct io_call *call) { return call->role == IO_CLOSES || call->role == IO_REOPENS; }

/* A program empties a stream's buffer before it puts another file under it. Until then, the name needs no check. */
INLINE struct label *path_before(const struct io_call *call) {
    if (call->role == IO_OPENS) return NULL;
    if (flushes_all(call)) return &all_streams;
    struct label *path = call->known ? LOAD(call->known->path) : NULL;
    if (path && call->stream && (stdio_unwritten(call->stream) || stdio_unread(call->stream))) return path;
    return descriptor_path(call->descriptor);
}

/* The next file with that number may even get the same inode. */
static void forget(struct descriptor *known) {
    if (!known) return;
    STORE(known->path, NULL);
    STORE(known->pushed_back, 0);
    STORE(known->follower, 0);
}

INLINE void begin(struct io_call *call, struct io_thread *state) {
    struct thread *thread = call->place.thread;
    if (!call_claim(&call->place)) {
        call->start_ns = now_ns();
        return;
    }
    if (flushes_all(call)) streams_settle(thread, state, false);
    call->context = call_locate(thread, call->function, call->code, call->call_site);
    call->start_ns = quick_ns(&state->clock);
    call_begin(&call->place, call->context, call->start_ns);
    call->has_begun = true;
    thread_unclaim(thread);
}

void hpcscope_io_enter(struct io_call *call) {
    struct thread *thread = call->place.thread = source.active && process_has_file() ? current_thread : NULL;
    if (!thread) return;
    struct io_thread *state = source_state(&source, thread);
    if ((call->times_itself = --state->calls_until_timing < 0))
        state->calls_until_timing = CALLS_BETWEEN_SELF_TIMINGS - 1;
    uint64_t began_ns = call->times_itself ? start_self_timing() : 0;
    call->place.epoch = store_epoch;
    call->place.seal = call_seal(&call->place);
    call->context = call->buffered = 0;
    call->has_begun = false;
    call->inlined = (struct inlined_bytes){0};
    call->known = descriptor_numbered(call->descriptor);
    if (call->stream && !call->known) call->known = descriptor_add(call->descriptor);
    call->is_measured = io_is_measuring();
    call->path = call->is_measured ? path_before(call) : NULL;
    if (call->stream) stream_enter(call, state);
    /* Not afterwards, when another thread may have been given the number. */
    if (closes(call)) forget(call->known);
    if (call->pace != IO_QUICK) begin(call, state);
    if (began_ns) end_self_timing(thread, began_ns);
}

INLINE enum hs_io_kind kind_of(const struct io_call *call) {
    const FILE *stream = call->stream;
    switch (call->role) {
    case IO_READS:
    case IO_SCANS: return !stream || stream->_flags & STREAM_UNBUFFERED ? HS_IO_READ : HS_IO_BUFFERED_READ;
    case IO_WRITES:
    case IO_COPIES:
        if (!stream) return HS_IO_WRITE;
        bool has_flushed = stream->_flags & (STREAM_UNBUFFERED | STREAM_LINE_BUFFERED) && !stdio_unwritten(stream);
        return has_flushed ? HS_IO_WRITE : HS_IO_BUFFERED_WRITE;
    case IO_FLUSHES: return HS_IO_FLUSH;
    default: return HS_IO_OTHER;
    }
}

INLINE void record(const struct io_call *call, struct io_thread *state, const struct io_work *work, bool is_claimed) {
    if (is_claimed)
        record_work(call->place.thread, state, call->context, work);
    else
        record_later(state, work);
}

INLINE void record_outcome(struct io_call *call, struct io_thread *state, long outcome, uint64_t end_ns,
                           bool is_claimed) {
    enum hs_io_kind kind = kind_of(call);
    uint64_t bytes = kind == HS_IO_FLUSH ? call->buffered : outcome > 0 && kind != HS_IO_OTHER ? (uint64_t)outcome : 0;
    uint32_t bits = size_bits(bytes);
    struct io_work work = {call->path, kind, bits, 1, bytes, call->start_ns, end_ns - min_u64(call->start_ns, end_ns)};
    if (opens(call)) work.path = descriptor_path((int)outcome);
    if (call->role == IO_COPIES) {
        struct io_work read = {
            descriptor_path(call->source), HS_IO_READ, bits, 1, bytes, work.start_ns, work.total_ns / 2};
        record(call, state, &read, is_claimed);
        work.start_ns += read.total_ns;
        work.total_ns -= read.total_ns;
    }
    record(call, state, &work, is_claimed);
    if (!is_claimed) return;
    if (call->inlined.read || call->inlined.written) {
        if (call->pace == IO_BEHIND_MACRO || !call->inlined.context) call->inlined.context = call->context;
        record_inlined(call->place.thread, state, call->path, call->inlined);
    }
    if (state->deferred_count) record_deferred(call->place.thread, state);
}

void hpcscope_io_leave(struct io_call *call, long outcome) {
    if (!call_is_tracked(&call->place)) return;
    struct thread *thread = call->place.thread;
    struct io_thread *state = source_state(&source, thread);
    bool is_quick = call->pace == IO_QUICK;
    uint64_t began_ns = call->times_itself ? start_self_timing() : 0;
    bool is_claimed = (is_quick || call->has_begun) &&
                      (thread_claim_for(thread, (uintptr_t)&call->place) || call_claim(&call->place));
    uint64_t end_ns = !is_claimed ? now_ns() : is_quick && !settings.trace ? 0 : quick_ns(&state->clock);
    if (is_quick) {
        call->start_ns = end_ns;
        if (is_claimed && call->is_measured)
            call->context = call_locate(thread, call->function, call->code, call->call_site);
    }
    if (opens(call)) forget(descriptor_numbered((int)outcome));
    if (call->stream && !closes(call)) outcome = stream_leave(call, outcome);
    if (is_claimed && flushes_all(call)) streams_settle(thread, state, false);
    if (call->is_measured) record_outcome(call, state, outcome, end_ns, is_claimed);
    if (is_claimed) thread_unclaim(thread);
    if (call->has_begun) call_end(&call->place, end_ns);
    *(volatile uintptr_t *)&call->place.seal = 0;
    if (began_ns) end_self_timing(thread, began_ns);
}
