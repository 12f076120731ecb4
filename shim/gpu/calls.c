/* The host's side: calls of a vendor's API, of which only the outermost is unwound and timed. */
#include "core/pause.h"
#include "core/settings.h"
#include "gpu/parts.h"

static THREAD_LOCAL const struct gpu_call *outermost;

/* A callback of the program's may have thrown an exception through the outer call, whose frame is then gone. */
static bool is_inside(const struct gpu_call *outer, const struct gpu_call *call) {
    if (!outer || !current_thread) return outer;
    return !call_was_left(current_thread, &outer->call, (uintptr_t)&call->call);
}

bool gpu_enter(struct gpu_call *call, struct gpu_function *function, const void *call_site) {
    if (is_inside(outermost, call)) {
        call->launch = outermost->launch;
        return false;
    }
    frame code = frame_of_label(&function->label);
    hpcscope_call_enter(&call->call, NULL, &code, call_site);
    const struct hs_thread *record = call->call.thread ? call->call.thread->record : NULL;
    call->launch =
        record ? (struct gpu_launch){record->call_start_ns, record->call_context} : (struct gpu_launch){now_ns(), 0};
    if (!is_measuring(call->launch.time_ns)) {
        hpcscope_call_leave(&call->call);
        call->launch = (struct gpu_launch){0};
        return false;
    }
    call->function = function;
    call->own_ns = 0;
    outermost = call;
    return true;
}

/* The thread to record on, or NULL. Samples that fall meanwhile are put off. */
static struct thread *claim(const struct gpu_call *call) {
    struct thread *thread = call->call.thread;
    bool is_current = call->launch.context && call_is_tracked(&call->call);
    return is_current && thread_claim_for(thread, (uintptr_t)&call->call) ? thread : NULL;
}

void gpu_link(const struct gpu_call *call, enum hs_gpu_link_kind kind, struct gpu_stream stream, uint64_t event) {
    struct thread *thread = settings.trace ? claim(call) : NULL;
    if (!thread) return;
    struct hs_gpu_link record = {call->launch.time_ns, kind, stream.device, stream.id, event};
    THREAD_TRACE(thread, gpu_links_of(thread), HS_BLOCK_GPU_LINKS, record);
    thread_unclaim(thread);
}

static void record_call(struct thread *thread, const struct gpu_call *call, uint64_t allocated_bytes) {
    uint64_t end_ns = now_ns(), duration_ns = end_ns - call->launch.time_ns;
    struct hs_tally blank = {.context = call->launch.context, .kind = call->function->kind};
    struct hs_tally *tally = tree_tally(&thread->tree, &blank);
    if (tally)
        tally_add(tally, duration_ns - min_u64(call->own_ns, duration_ns), allocated_bytes);
    else
        thread->record->dropped_samples++;
    struct hs_call record = {call->launch.time_ns, duration_ns, call->launch.context};
    if (settings.trace) THREAD_TRACE(thread, &thread->calls, HS_BLOCK_CALLS, record);
    thread->record->overhead_ns += call->own_ns;
}

void gpu_leave(struct gpu_call *call, uint64_t allocated_bytes) {
    outermost = NULL;
    struct thread *thread = claim(call);
    if (thread) {
        record_call(thread, call, allocated_bytes);
        thread_unclaim(thread);
    }
    hpcscope_call_leave(&call->call);
}
