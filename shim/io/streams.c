/* The bytes of a stdio stream that no result tells: those of scanf, of ungetc, and of inlined getc and putc.
 *
 * The inlined ones move the buffer's pointers without a call, so each wrapped call compares those with where the last
 * one left them. Between threads that would take the stream's lock, so a stream is followed only while one uses it. */
#include <unistd.h>

#include "core/memory.h"
#include "core/stdio_buffer.h"
#include "io/parts.h"

enum { SHARED = UINT32_MAX };

/* With less than this in the buffer, a scan may well run past it. */
enum { SHORT_OF_INPUT_BYTES = 256 };

/* A forked child has another epoch, and leaves its parent's bytes to its parent. */
static uint64_t follower_numbered(uint32_t index) { return (uint64_t)store_epoch << 32 | index; }

static void set_mark(struct descriptor *known, const FILE *stream, const FILE *fields, uint32_t context) {
    struct stream_mark *mark = &known->mark;
    mark->buffer = fields->_IO_buf_base;
    mark->read_end = fields->_IO_read_end;
    mark->write_at = fields->_IO_write_ptr;
    mark->unread = (uint32_t)stdio_unread(fields);
    mark->context = context;
    STORE(mark->stream, stream);
}

/* What ungetc has pushed back was counted when it was first read. */
static uint64_t without_pushed_back(struct descriptor *known, uint64_t bytes) {
    uint64_t pushed_back = LOAD(known->pushed_back), again = min_u64(pushed_back, bytes);
    if (again) STORE(known->pushed_back, pushed_back - again);
    return bytes - again;
}

INLINE struct inlined_bytes since_mark(const struct stream_mark *mark, const FILE *fields) {
    struct inlined_bytes inlined = {.context = mark->context};
    if (fields->_mode > 0 || fields->_IO_buf_base != mark->buffer) return inlined;
    inlined.written = (uint32_t)stdio_span(mark->write_at, fields->_IO_write_ptr);
    if (fields->_IO_read_end == mark->read_end)
        inlined.read = mark->unread - (uint32_t)min_u64(stdio_unread(fields), mark->unread);
    return inlined;
}

static void follow(struct io_call *call, struct io_thread *state) {
    struct descriptor *known = call->known;
    uint64_t me = follower_numbered(call->place.thread->index), follower = LOAD(known->follower);
    if (follower >> 32 != store_epoch &&
        __atomic_compare_exchange_n(&known->follower, &follower, me, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE)) {
        state->follows_streams = true;
    } else if (follower != me) {
        if (follower != follower_numbered(SHARED))
            __atomic_store_n(&known->follower, follower_numbered(SHARED), __ATOMIC_SEQ_CST);
        return;
    } else if (known->mark.stream == call->stream) {
        struct inlined_bytes inlined = since_mark(&known->mark, call->stream);
        /* Another thread says that it shares the stream before it moves a pointer. */
        __atomic_thread_fence(__ATOMIC_ACQUIRE);
        if ((inlined.read || inlined.written) && LOAD(known->follower) == me) {
            inlined.read = (uint32_t)without_pushed_back(known, inlined.read);
            call->inlined = inlined;
        }
    }
    known->mark.stream = NULL;
}

void stream_enter(struct io_call *call, struct io_thread *state) {
    if (call->known) follow(call, state);
    if (call->role == IO_FLUSHES) call->buffered = stdio_unwritten(call->stream);
    if (call->role != IO_SCANS) return;
    call->buffered = stdio_unread(call->stream);
    call->buffer_end = call->stream->_IO_read_end;
    call->offset = call->buffered < SHORT_OF_INPUT_BYTES ? SYS(lseek, call->descriptor, 0, SEEK_CUR) : -1;
}

/* What was in the buffer, and what came into it, less what is there now. Without an offset, only the last refill shows.
 */
static long scanned_bytes(const struct io_call *call, long items) {
    const FILE *stream = call->stream;
    long taken = (long)call->buffered - (long)stdio_unread(stream);
    if (call->offset >= 0) return taken + SYS(lseek, call->descriptor, 0, SEEK_CUR) - call->offset;
    bool was_refilled = taken < 0 || (!taken && items > 0) || stream->_IO_read_end != call->buffer_end;
    return taken + (was_refilled ? (long)stdio_span(stream->_IO_buf_base, stream->_IO_read_end) : 0);
}

long stream_leave(struct io_call *call, long outcome) {
    struct descriptor *known = call->known;
    if (call->role == IO_SCANS) outcome = scanned_bytes(call, outcome);
    if (!known) return outcome;
    if (outcome > 0 && (call->role == IO_READS || call->role == IO_SCANS))
        outcome = (long)without_pushed_back(known, (uint64_t)outcome);
    if (outcome >= 0 && call->role == IO_PUSHES_BACK) STORE(known->pushed_back, LOAD(known->pushed_back) + 1);
    if (outcome >= 0 && call->role == IO_SEEKS) STORE(known->pushed_back, 0);
    if (LOAD(known->follower) == follower_numbered(call->place.thread->index))
        set_mark(known, call->stream, call->stream, call->context);
    return outcome;
}

void record_inlined(struct thread *thread, struct io_thread *state, struct label *path, struct inlined_bytes inlined) {
    struct io_work work = {path, HS_IO_BUFFERED_READ, 1, inlined.read, inlined.read, quick_ns(&state->clock), 0};
    if (work.bytes) record_work(thread, state, inlined.context, &work);
    work.kind = HS_IO_BUFFERED_WRITE;
    work.calls = work.bytes = inlined.written;
    if (work.bytes) record_work(thread, state, inlined.context, &work);
}

static void settle_stream(struct thread *thread, struct io_thread *state, struct descriptor *known) {
    const FILE *stream = LOAD(known->mark.stream);
    struct label *path = LOAD(known->path);
    /* It may have been closed where no wrapper saw it. */
    _Alignas(FILE) char copy[sizeof(FILE)];
    const FILE *fields = memory_copy(copy, (uintptr_t)stream, sizeof copy) ? (const void *)copy : NULL;
    if (!fields || descriptor_numbered(stdio_descriptor(fields)) != known) return;
    struct inlined_bytes inlined = since_mark(&known->mark, fields);
    inlined.read = (uint32_t)without_pushed_back(known, inlined.read);
    set_mark(known, stream, fields, inlined.context);
    if (path && inlined.context && io_is_measuring()) record_inlined(thread, state, path, inlined);
}

void streams_settle(struct thread *thread, struct io_thread *state, bool lets_go) {
    uint64_t follower = follower_numbered(thread->index);
    for (size_t index = 0; state->follows_streams && index < DESCRIPTOR_PAGES; index++) {
        struct descriptor *page = LOAD(descriptor_pages[index]);
        for (struct descriptor *known = page; page && known < page + DESCRIPTORS_IN_A_PAGE; known++) {
            uint64_t found = LOAD(known->follower);
            if (found != follower) continue;
            if (LOAD(known->mark.stream)) settle_stream(thread, state, known);
            if (lets_go)
                __atomic_compare_exchange_n(&known->follower, &found, 0, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE);
        }
    }
}
