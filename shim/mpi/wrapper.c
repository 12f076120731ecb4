/* The wrapper of every MPI function: finds the call path, times the call, and merges runs of failed polls. */
#include <string.h>

#include "core/pause.h"
#include "core/process.h"
#include "core/settings.h"
#include "mpi/recording.h"

enum {
    SHORT_LIST = 8,
    LONGEST_GAP_BETWEEN_POLLS_NS = 2000000,
    LONGEST_RUN_OF_POLLS_NS = 100000000, /* a killed process loses the last run from its trace */
    CALLS_BETWEEN_SELF_TIMINGS = 61,
    LONGEST_USUAL_OVERHEAD_NS = 2000,
};

#define INLINE static inline __attribute__((always_inline))

INLINE int call_real(struct arguments given) {
    const long *w = given.words;
    return given.function->real(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9], w[10], w[11], w[12]);
}

/* No poll has more parameters than fit in registers. */
INLINE int call_real_poll(struct arguments given) {
    const long *w = given.words;
    int (*real)(long, long, long, long, long, long) = (void *)given.function->real;
    return real(w[0], w[1], w[2], w[3], w[4], w[5]);
}

/* Room on the stack for what most calls need. */
struct room {
    handle handles[SHORT_LIST];
    uint64_t statuses[(size_t)SHORT_LIST * LONGEST_STATUS_BYTES / sizeof(uint64_t)];
};

static char *spare_room(struct mpi_thread *state, size_t bytes) {
    if (bytes > state->spare_bytes) {
        if (state->spare) SYS(munmap, state->spare, state->spare_bytes);
        state->spare = sys_allocate(2 * bytes);
        state->spare_bytes = state->spare ? 2 * bytes : 0;
    }
    return state->spare;
}

/* Copies the handles that the call will clear, and supplies the statuses that the program does not want. What is wrong
 * with the arguments is left for MPI to find. */
INLINE bool prepare(struct mpi_call *call, struct room *room) {
    struct arguments given = call->given;
    const struct mpi_function *function = given.function;
    size_t count = has(given, LENGTH) ? (size_t)(int_of(given, LENGTH) > 0 ? int_of(given, LENGTH) : 0) : 1;
    char *handles = (char *)room->handles, *statuses = (char *)room->statuses;
    if (count > SHORT_LIST) {
        if (!(handles = spare_room(call->state, count * (sizeof(handle) + LONGEST_STATUS_BYTES)))) return false;
        statuses = handles + count * sizeof(handle);
    }
    const void *from = function->overwritten ? (const void *)given.words[function->overwritten - 1] : NULL;
    call->handles = handles;
    call->handle_count = from ? count : 0;
    call->objects_added = LOAD(objects.added);
    if (call->handle_count == 1)
        room->handles[0] = abi_handle_in(from, 0);
    else if (call->handle_count)
        memcpy(handles, from, count * mpi.handle_bytes);
    call->statuses = NULL;
    if (function->status) {
        long *status = &given.words[function->status - 1];
        if ((uintptr_t)*status == mpi.ignored_status) *status = (long)statuses;
        call->statuses = (const char *)*status;
    }
    return true;
}

static void trace_polls(struct thread *thread, struct mpi_thread *state) {
    struct hs_call run = {state->polls.start_ns, state->polls.end_ns - state->polls.start_ns, state->polls.context};
    struct hs_message facts = {run.start_ns, HS_MESSAGE_POLLS, .bytes = state->polls.total_ns,
                               .request = state->polls.count};
    THREAD_TRACE(thread, &thread->calls, HS_BLOCK_CALLS, run);
    THREAD_TRACE(thread, &state->messages, HS_BLOCK_MESSAGES, facts);
    state->polls.count = 0;
}

INLINE void record_failed_poll(const struct mpi_call *call, uint64_t end_ns) {
    struct mpi_thread *state = call->state;
    if (!tree_add_to_bin(&call->thread->tree, call->context, HS_BIN_FAILED_POLLS, 0, end_ns - call->start_ns))
        call->thread->record->dropped_samples++;
    if (!settings.trace) return;
    if (state->polls.count && (call->start_ns - state->polls.end_ns > LONGEST_GAP_BETWEEN_POLLS_NS ||
                               end_ns - state->polls.start_ns > LONGEST_RUN_OF_POLLS_NS))
        trace_polls(call->thread, state);
    if (!state->polls.count++) {
        state->polls.start_ns = call->start_ns;
        state->polls.context = call->context;
        state->polls.total_ns = 0;
    }
    state->polls.end_ns = end_ns;
    state->polls.total_ns += end_ns - call->start_ns;
}

INLINE void record_call(const struct mpi_call *call, uint64_t end_ns) {
    struct thread *thread = call->thread;
    struct mpi_thread *state = call->state;
    if (state->polls.count) trace_polls(thread, state);
    if (call->context) {
        struct hs_call record = {call->start_ns, end_ns - call->start_ns, call->context};
        if (!tree_add_to_bin(&thread->tree, call->context, HS_BIN_CALLS, 0, record.duration_ns))
            thread->record->dropped_samples++;
        if (settings.trace) THREAD_TRACE(thread, &thread->calls, HS_BLOCK_CALLS, record);
    }
    if (call->given.function->role == PLAIN || !objects_lock()) return;
    record_effects(call);
    objects_unlock();
}

/* Another thread may hold this one for an instant, at an exec or at the end of the process. */
static bool claim_patiently(struct call *place) {
    enum { ATTEMPTS = 1000 };
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        SYS(sched_yield);
        if (call_claim(place)) return true;
    }
    place->thread->record->dropped_samples++;
    return false;
}

INLINE bool claim(struct call *place) { return call_claim(place) || claim_patiently(place); }

/* A quick call is located after it has returned, which saves a claim. Others are located first, so that `pyprof where`
 * and REALTIME see the thread inside them. */
INLINE void measure(struct mpi_call *call, struct call *place, struct mpi_function *function, const void *call_site,
                    bool is_quick, bool is_poll) {
    struct thread *thread = call->thread;
    struct mpi_thread *state = call->state;
    uint32_t epoch = store_epoch, context = 0;
    frame code = frame_of_label(&function->label);
    uint64_t began_ns = --state->calls_until_timing < 0 ? quick_ns(&state->clock) : 0;
    if (!is_quick) {
        if (!claim(place)) return (void)(call->result = call_real(call->given));
        context = call_locate(thread, NULL, &code, call_site);
    }
    call->start_ns = quick_ns(&state->clock);
    if (!is_quick) {
        call_begin(place, context, call->start_ns);
        thread_unclaim(thread);
    }

    call->result = is_poll ? call_real_poll(call->given) : call_real(call->given);
    uint64_t end_ns = quick_ns(&state->clock);
    if (epoch != store_epoch || !process_has_file()) return; /* this is a child that a handler has forked */
    if (!is_quick) call_end(place, end_ns);
    if (!claim(place)) return;
    if (is_quick) context = call_locate(thread, NULL, &code, call_site);

    bool is_measured = is_measuring(call->start_ns);
    call->context = is_measured ? context : 0;
    if (is_measured && !context) thread->record->dropped_samples++;
    if (!is_poll || call->result != MPI_OK || *(const int *)call->given.words[function->verdict - 1])
        record_call(call, end_ns);
    else if (call->context)
        record_failed_poll(call, end_ns);
    if (began_ns) {
        uint64_t spent_ns = quick_ns(&state->clock) - began_ns - (end_ns - call->start_ns);
        thread->record->overhead_ns += min_u64(spent_ns, LONGEST_USUAL_OVERHEAD_NS) * CALLS_BETWEEN_SELF_TIMINGS;
        state->calls_until_timing = CALLS_BETWEEN_SELF_TIMINGS - 1;
    }
    thread_unclaim(thread);
}

int mpi_wrapper(struct mpi_function *function, long *words, const void *call_site) {
    struct mpi_call call;
    call.given = (struct arguments){function, words};
    if (!(call.thread = current_thread) || !process_has_file()) return call_real(call.given);
    struct mpi_thread *state = call.state = source_state(mpi_source, call.thread);
    struct room room;
    struct call place;
    if (state->outermost && !call_was_left(call.thread, state->outermost, (uintptr_t)&place))
        return call_real(call.given);
    if (!prepare(&call, &room)) {
        call.thread->record->dropped_samples++;
        return call_real(call.given);
    }
    place.thread = call.thread;
    place.seal = call_seal(&place);
    state->outermost = &place;
    if (function->is_poll)
        measure(&call, &place, function, call_site, true, true);
    else if (function->is_quick)
        measure(&call, &place, function, call_site, true, false);
    else
        measure(&call, &place, function, call_site, false, false);
    state->outermost = NULL;
    return call.result;
}

void mpi_settle_thread(struct thread *thread, void *state) {
    if (((struct mpi_thread *)state)->polls.count) trace_polls(thread, state);
}

void mpi_stop_thread(struct thread *thread, void *opaque) {
    (void)thread;
    struct mpi_thread *state = opaque;
    stream_close(&state->messages.stream);
    if (state->spare) SYS(munmap, state->spare, state->spare_bytes);
}
