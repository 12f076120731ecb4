/* Adds calls to their sums, and joins runs of them for the trace. */
#include "core/call_steps.h"
#include "core/settings.h"
#include "io/parts.h"

enum {
    LONGEST_JOINED_CALL_NS = 100000,
    LONGEST_GAP_IN_A_RUN_NS = 1000000,
    LONGEST_RUN_NS = 10000000,
};

static struct label interrupted_label = {.name = "<interrupted profiler>"};

struct errand {
    struct thread *thread;
    struct io_thread *state;
    uint32_t context;
    const struct io_work *work;
};

static uint64_t key_of(const struct io_work *work) {
    _Static_assert(_Alignof(struct label) >= 8, "a label's address leaves three bits free");
    return tree_record_key(HS_BLOCK_IO_SUMS, (uint64_t)work->size_bits << 48 | (uintptr_t)work->path | work->kind);
}

static void add_sum(void *argument) {
    const struct errand *errand = argument;
    const struct io_work *work = errand->work;
    struct hs_io_sum blank = {errand->context, define_origin(frame_of_label(work->path)), work->kind, work->size_bits,
                              .calls = 0};
    if (blank.path)
        tree_add_record(&errand->thread->tree, &errand->state->sums, HS_BLOCK_IO_SUMS, blank.context, key_of(work),
                        &blank, sizeof blank);
}

static void close_run(struct thread *thread, struct io_thread *state, size_t index) {
    if (!state->run_sums[index]) return;
    state->run_sums[index] = NULL;
    THREAD_TRACE(thread, &state->trace, HS_BLOCK_IO_CALLS, state->runs[index]);
}

void close_runs(struct thread *thread, struct io_thread *state) {
    for (size_t index = 0; index < OPEN_RUNS; index++) close_run(thread, state, index);
}

static void close_runs_errand(void *argument) {
    const struct errand *errand = argument;
    close_runs(errand->thread, errand->state);
}

/* All runs end together, so that a process which is killed loses only its latest calls from the trace. */
static void close_all(struct thread *thread, struct io_thread *state) {
    enum { LONGEST_NUMBER = 10, MOST_BYTES = LONGEST_NUMBER * sizeof state->runs / sizeof(uint64_t) };
    if (block_room(state->trace.stream.block) >= MOST_BYTES)
        close_runs(thread, state);
    else
        call_errand(thread, close_runs_errand, &(struct errand){.thread = thread, .state = state});
    state->next_run = 0;
}

static bool may_join(const struct hs_io_call *run, const struct io_work *work) {
    return work->start_ns - run->start_ns < min_u64(run->duration_ns + LONGEST_GAP_IN_A_RUN_NS, LONGEST_RUN_NS);
}

static void trace_work(struct thread *thread, struct io_thread *state, const struct hs_io_sum *sum,
                       const struct io_work *work) {
    bool is_long = work->total_ns > LONGEST_JOINED_CALL_NS;
    size_t index = 0;
    while (index < state->next_run && state->run_sums[index] != sum) index++;
    struct hs_io_call *run = &state->runs[index];
    if (index < state->next_run && !is_long && may_join(run, work)) {
        run->duration_ns = max_u64(run->duration_ns, work->start_ns + work->total_ns - run->start_ns);
        run->calls += work->calls;
        run->bytes += work->bytes;
        run->total_ns += work->total_ns;
        return;
    }
    if (index < state->next_run || index == OPEN_RUNS) close_all(thread, state);
    index = state->next_run++;
    state->runs[index] = (struct hs_io_call){work->start_ns, work->total_ns, sum->context, sum->path,
                                             sum->kind,      work->calls,    work->bytes,  work->total_ns};
    state->run_sums[index] = sum;
    if (is_long) close_all(thread, state);
}

void record_work(struct thread *thread, struct io_thread *state, uint32_t context, const struct io_work *work) {
    struct hs_io_sum *sum = tree_slot(&thread->tree, context, key_of(work))->record;
    if (!sum && context) {
        call_errand(thread, add_sum, &(struct errand){thread, state, context, work});
        sum = tree_slot(&thread->tree, context, key_of(work))->record;
    }
    if (!sum) {
        thread->record->dropped_samples += is_on_own_thread();
        return;
    }
    sum->bytes += work->bytes;
    sum->total_ns += work->total_ns;
    STORE(sum->calls, sum->calls + work->calls);
    if (settings.trace) trace_work(thread, state, sum, work);
}

static void defer(void *argument) {
    const struct errand *errand = argument;
    struct io_thread *state = errand->state;
    struct io_work *like = state->deferred, *end = like + state->deferred_count;
    while (like < end && key_of(like) != key_of(errand->work)) like++;
    if (like < end) {
        like->calls += errand->work->calls;
        like->bytes += errand->work->bytes;
        like->total_ns += errand->work->total_ns;
    } else if (state->deferred_count < MOST_DEFERRED) {
        state->deferred[state->deferred_count++] = *errand->work;
    } else {
        current_thread->record->dropped_samples++;
    }
}

/* For a call in a signal handler that has interrupted the shim. Its bytes still count, though not its call path. */
void record_later(struct io_thread *state, const struct io_work *work) {
    io_errand(defer, &(struct errand){.state = state, .work = work});
}

static void take_deferred(void *argument) {
    const struct errand *errand = argument;
    struct io_thread *state = errand->state;
    uint32_t context = tree_child(&errand->thread->tree, 0, frame_of_label(&interrupted_label));
    while (state->deferred_count)
        record_work(errand->thread, state, context, &state->deferred[--state->deferred_count]);
}

void record_deferred(struct thread *thread, struct io_thread *state) {
    call_errand(thread, take_deferred, &(struct errand){.thread = thread, .state = state});
}
