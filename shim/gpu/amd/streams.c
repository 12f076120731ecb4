/* The steps around a call that puts work into a stream or waits for one. */
#include "gpu/amd/amd.h"

/* The handle that means the same in the back end's own calls. */
static void *plain_handle(const struct hip_call *call, void *stream) {
    if ((uintptr_t)stream > HIP_STREAM_LEGACY) return stream;
    return call->is_per_thread ? (void *)HIP_STREAM_PER_THREAD : NULL;
}

/* Real handles are aligned, so none is mistaken for a thread's own stream. */
uint64_t stream_id(const struct hip_call *call, void *stream) {
    static THREAD_LOCAL uint64_t own_id;
    static uint64_t threads;
    uintptr_t handle = (uintptr_t)plain_handle(call, stream);
    if (handle != HIP_STREAM_PER_THREAD) return handle;
    if (!own_id) own_id = FETCH_ADD(threads, 1) * 4 + HIP_STREAM_PER_THREAD;
    return own_id;
}

static enum stream_state state_of(void *handle) {
    /* The null stream is never captured, but may be out of bounds while another is. */
    if (!handle && !is_any_capturing()) return STREAM_LIVE;
    int status = HIP_NOT_CAPTURING;
    if (!OWN(hipStreamIsCapturing, handle, &status)) return STREAM_DOUBTFUL;
    return status == HIP_NOT_CAPTURING ? STREAM_LIVE : STREAM_CAPTURING;
}

static void find_stream(struct hip_call *call, struct bracket *bracket, void *stream) {
    *bracket = (struct bracket){.stream = plain_handle(call, stream)};
    if (!call->is_measured || !begin_own_calls(call)) return;
    bracket->state = state_of(bracket->stream);
    bracket->device = call->device;
    /* Old versions of this function check nothing, and know no special handles. */
    if (bracket->state == STREAM_LIVE && (uintptr_t)bracket->stream > HIP_STREAM_PER_THREAD)
        bracket->device = CALL(hipGetStreamDeviceId, bracket->stream);
    if (bracket->device < 0 || bracket->device >= MOST_DEVICES) {
        bracket->state = STREAM_DOUBTFUL;
        bracket->device = call->device;
    }
    bracket->watch.launch = call->measured.launch;
    bracket->watch.operation.stream =
        (struct gpu_stream){gpu_device_id(HS_GPU_AMD, (uint32_t)bracket->device), stream_id(call, stream)};
}

static void add_link(struct hip_call *call, enum hs_gpu_link_kind kind, struct gpu_stream stream, void *event) {
    if (call->is_measured && call->core->wants_links) call->core->link(&call->measured, kind, stream, (uintptr_t)event);
}

/* Returns whether the call made an operation. */
static bool close_bracket(struct hip_call *call, struct bracket *bracket) {
    if (call->result != HIP_OK) {
        cancel_timing(bracket);
        return false;
    }
    stop_timing(call, bracket);
    return bracket->state == STREAM_LIVE || bracket->state == STREAM_DOUBTFUL;
}

void begin_work(struct hip_call *call, void *stream) {
    find_stream(call, &call->bracket, stream);
    if (call->bracket.state == STREAM_LIVE) start_timing(call, &call->bracket);
}

bool has_work(struct hip_call *call) { return close_bracket(call, &call->bracket); }

void end_work(struct hip_call *call, struct work work, bool is_blocking) {
    struct gpu_operation *operation = &call->bracket.watch.operation;
    operation->kind = work.kind;
    operation->bytes = work.bytes;
    submit_timing(call, &call->bracket);
    /* HIP need not wait for work that stays on devices. */
    if (!is_blocking || (work.kind != HS_TALLY_COPY_H2D && work.kind != HS_TALLY_COPY_D2H)) return;
    add_link(call, HS_LINK_AWAIT_OWN, operation->stream, NULL);
    if (work.kind == HS_TALLY_COPY_D2H && work.bytes) note_wait(call, operation->stream.id);
}

void open_launch(struct hip_call *call, struct bracket *bracket, struct launch launch) {
    find_stream(call, bracket, launch.stream);
    bracket->launch = launch;
    struct gpu_operation *operation = &bracket->watch.operation;
    operation->kind = HS_TALLY_KERNEL;
    operation->blocks = (uint64_t)launch.grid.x * launch.grid.y * launch.grid.z;
    operation->block_threads = launch.block.x * launch.block.y * launch.block.z;
    operation->dynamic_shared_bytes = (uint32_t)launch.shared_bytes;
    if (bracket->state != STREAM_LIVE) return;
    shape_kernel(call, bracket);
    start_timing(call, bracket);
}

bool close_launch(struct hip_call *call, struct bracket *bracket) {
    bool is_operation = close_bracket(call, bracket);
    /* This also keeps the code of a kernel that runs only in graphs. */
    if (call->result == HIP_OK && bracket->state != STREAM_UNSEEN)
        bracket->watch.operation.kernel = name_launched_kernel(call->core, &bracket->launch);
    if (is_operation) submit_timing(call, bracket);
    return is_operation;
}

void begin_launch(struct hip_call *call, struct launch launch) { open_launch(call, &call->bracket, launch); }

void end_launch(struct hip_call *call, void *stop_event) {
    if (close_launch(call, &call->bracket) && stop_event)
        add_link(call, HS_LINK_MARK_OWN, call->bracket.watch.operation.stream, stop_event);
}

static bool is_wait(enum hs_gpu_link_kind kind) { return kind == HS_LINK_AWAIT_DEVICE || kind == HS_LINK_AWAIT_STREAM; }

void begin_link(struct hip_call *call, void *stream, enum hs_gpu_link_kind kind) {
    call->bracket.state = STREAM_UNSEEN;
    if (call->core->wants_links || is_wait(kind)) find_stream(call, &call->bracket, stream);
}

void end_link(struct hip_call *call, enum hs_gpu_link_kind kind, void *event) {
    if (call->bracket.state == STREAM_UNSEEN || call->bracket.state == STREAM_CAPTURING) return;
    if (call->result != HIP_OK && call->result != HIP_NOT_READY) return;
    if (kind == HS_LINK_POLL_STREAM && call->result == HIP_OK) kind = HS_LINK_AWAIT_STREAM;
    struct gpu_stream stream = call->bracket.watch.operation.stream;
    add_link(call, kind, stream, event);
    if (is_wait(kind)) note_wait(call, kind == HS_LINK_AWAIT_DEVICE ? EVERY_STREAM : stream.id);
}

void link_event(struct hip_call *call, void *event) {
    if (call->result == HIP_OK || call->result == HIP_NOT_READY)
        add_link(call, call->result == HIP_OK ? HS_LINK_AWAIT_EVENT : HS_LINK_POLL_EVENT, (struct gpu_stream){0},
                 event);
}
