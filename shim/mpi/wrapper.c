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

static inline int call_real(struct arguments given) {
    const long *w = given.words;
    return given.function->real(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9], w[10], w[11], w[12]);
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
static inline bool prepare(struct mpi_call *call, struct room *room) {
    struct arguments given = call->given;
    const struct mpi_function *function = given.function;
    size_t count = has(given, LENGTH) ? (size_t)(int_of(given, LENGTH) > 0 ? int_of(given, LENGTH) : 0) : 1;
    char *handles = (char *)room->handles, *statuses = (char *)room->statuses;
    if (count > SHORT_LIST) {
        if (!(handles = spare_room(call->state, count * (sizeof(handle) + LONGEST_STATUS_BYTES)))) return false;
        statuses = handles + count * sizeof(handle);
    }
    if (function->overwritten) {
        const uint32_t *from = (const uint32_t *)given.words[function->overwritten - 1];
        if (!from && count) return false;
        for (size_t i = 0; i < count * mpi.handle_bytes / sizeof *from; i++) ((uint32_t *)handles)[i] = from[i];
        call->handles = handles;
        call->handle_count = count;
    }
    if (function->status) {
        long *status = &given.words[function->status - 1];
        if ((uintptr_t)*status == mpi.ignored_status) *status = (long)statuses;
        if (!(call->statuses = (const char *)*status)) return false;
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

static inline void record_failed_poll(const struct mpi_call *call, uint64_t end_ns) {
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

static void record_call(const struct mpi_call *call, uint64_t end_ns) {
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
    int program_errno = errno;
    record_effects(call);
    errno = program_errno;
    objects_unlock();
}

static inline bool found_nothing(const struct mpi_call *call) {
    struct arguments given = call->given;
    return given.function->is_poll && call->result == MPI_OK &&
           !*(const int *)address_of(given, has(given, FLAG) ? FLAG : INDEX);
}

/* A sample may hold the thread for an instant, and so may another thread at the end of the process. */
static bool claim_again(struct call *place) {
    enum { ATTEMPTS = 1000 };
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        if (thread_claim_for(place->thread, (uintptr_t)place)) return true;
        SYS(sched_yield);
    }
    return false;
}

/* A quick call is located after it has returned, which saves a claim. Others are located first, so that `pyprof where`
 * and REALTIME see the thread inside them. */
static inline int measure(struct mpi_call *call, struct mpi_function *function, const void *call_site) {
    struct mpi_thread *state = call->state;
    struct call place = {.thread = call->thread, .epoch = store_epoch};
    frame code = frame_of_label(&function->label);
    bool times_itself = ++state->calls % CALLS_BETWEEN_SELF_TIMINGS == 0;
    uint64_t began_ns = times_itself ? quick_ns(&state->clock) : 0;
    uint32_t context = function->is_quick ? 0 : call_locate(&place, NULL, &code, call_site);
    if (!place.thread) return call_real(call->given);
    call->start_ns = quick_ns(&state->clock);
    if (!function->is_quick) {
        call_begin(&place, context, call->start_ns);
        thread_unclaim(call->thread);
    }

    call->result = call_real(call->given);
    uint64_t end_ns = quick_ns(&state->clock);
    if (!call_is_tracked(&place)) return call->result;
    if (function->is_quick) {
        context = call_locate(&place, NULL, &code, call_site);
    } else {
        call_end(&place, end_ns);
        if (!claim_again(&place)) place.thread = NULL;
    }
    if (!place.thread) return call->result;

    bool is_measured = is_measuring(call->start_ns);
    call->context = is_measured ? context : 0;
    call->thread->record->dropped_samples += is_measured && !context;
    if (!found_nothing(call))
        record_call(call, end_ns);
    else if (call->context)
        record_failed_poll(call, end_ns);
    if (times_itself) {
        uint64_t spent_ns = quick_ns(&state->clock) - began_ns - (end_ns - call->start_ns);
        call->thread->record->overhead_ns += min_u64(spent_ns, LONGEST_USUAL_OVERHEAD_NS) * CALLS_BETWEEN_SELF_TIMINGS;
    }
    thread_unclaim(call->thread);
    return call->result;
}

int mpi_wrapper(struct mpi_function *function, long *words, const void *call_site) {
    struct mpi_call call = {.given = {function, words}, .thread = current_thread};
    if (!call.thread || !process_has_file()) return call_real(call.given);
    struct mpi_thread *state = call.state = mpi_thread_of(call.thread);
    struct room room;
    if ((state->outermost && call_is_inside(state->outermost, &room)) || !prepare(&call, &room))
        return call_real(call.given);
    state->outermost = &room;
    int result = measure(&call, function, call_site);
    state->outermost = NULL;
    return result;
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
