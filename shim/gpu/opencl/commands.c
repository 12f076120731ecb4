/* What all the clEnqueue calls have in common: a queue, a list of events to wait for, and an event of their own. */
#include "gpu/opencl/opencl.h"

static bool is_measured(const struct api_call *call) { return call->core && call->gpu.launch.time_ns; }

cl_event *command_event_place(const struct api_call *call, struct command *command) {
    return !command->event && is_measured(call) ? &command->own_event : command->event;
}

bool command_returned(struct api_call *call, struct command *command, bool has_succeeded) {
    if (call_returned(call, has_succeeded)) command->record = queue_of(call->core, command->queue);
    if (command->record) return true;
    if (call->returned_ns) call->core->account((struct hs_gpu_account){.lost_operations = 1});
    /* A blocking call may fail after it has made its event. */
    if (command->own_event) FORWARD(clReleaseEvent, command->own_event);
    return false;
}

static void link_events(const struct api_call *call, const struct command *command, enum hs_gpu_link_kind mark) {
    if (!call->is_linked) return;
    struct gpu_stream stream = stream_of(command->record);
    for (cl_uint i = 0; command->waits && i < command->wait_count; i++)
        call_link(call, HS_LINK_STREAM_WAIT, stream, command->waits[i]);
    if (command->event) call_link(call, mark, stream, *command->event);
}

void command_record_marker(const struct api_call *call, const struct command *command) {
    link_events(call, command, HS_LINK_MARK);
}

void command_record(const struct api_call *call, struct command *command, bool is_blocking,
                    struct gpu_operation operation) {
    if (!is_measured(call)) return;
    operation.stream = stream_of(command->record);
    link_events(call, command, HS_LINK_MARK_OWN);
    if (is_blocking) call_link(call, HS_LINK_AWAIT_OWN, operation.stream, NULL);
    cl_event event = command->own_event;
    if (command->event && FORWARD(clRetainEvent, *command->event) == CL_SUCCESS) event = *command->event;
    event_watch(call, command->record, event, &operation);
}
