/* Calls of the runtime and driver APIs. */
#include <string.h>

#include "gpu/nvidia/nvidia.h"

enum { MOST_IDS = 2048 };

static struct api apis[2][MOST_IDS];

static struct api *api_of(CUpti_CallbackDomain domain, CUpti_CallbackId id) {
    return &apis[domain == CUPTI_CB_DOMAIN_RUNTIME_API][id % MOST_IDS];
}

void api_enable(void) {
    static const CUpti_CallbackDomain domains[] = {CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_CB_DOMAIN_RUNTIME_API};
    for (size_t i = 0; i < COUNT(domains); i++) {
        for (CUpti_CallbackId id = 1; id < MOST_IDS; id++) {
            const char *name = NULL;
            if (cupti.GetCallbackName(domains[i], id, &name) != CUPTI_SUCCESS || !name) continue;
            struct api *api = api_of(domains[i], id);
            *api = api_named(name);
            if (api->role != IGNORED) cupti.EnableCallback(1, cupti.subscriber, domains[i], id);
        }
    }
}

/* The parameters that we read are each a word, and stand at the same place in every form of a call. */
static uintptr_t parameter(const CUpti_CallbackData *data, size_t position) {
    uintptr_t word = 0;
    if (data->functionParams) memcpy(&word, (const char *)data->functionParams + position * sizeof word, sizeof word);
    return word;
}

static uint64_t allocated_bytes(enum role role, const CUpti_CallbackData *data) {
    switch (role) {
    case ALLOCATES:
    case ALLOCATES_MANAGED: return parameter(data, 1);
    case ALLOCATES_PITCHED: return parameter(data, 2) * parameter(data, 3);
    case ALLOCATES_EXTENT: return parameter(data, 1) * parameter(data, 2) * parameter(data, 3);
    default: return 0;
    }
}

static struct gpu_stream whole_device(CUcontext context) {
    uint32_t device = 0;
    cupti.GetDeviceId(context, &device);
    return (struct gpu_stream){gpu_device_id(HS_GPU_NVIDIA, device), 0};
}

static struct gpu_stream stream_at(size_t position, const struct api *api, const CUpti_CallbackData *data) {
    struct gpu_stream stream = whole_device(data->context);
    uint32_t id = 0;
    cupti.GetStreamIdEx(data->context, (CUstream)parameter(data, position), api->has_own_default_stream, &id);
    stream.id = id;
    return stream;
}

static int status_of(const struct api *api, const CUpti_CallbackData *data) {
    _Static_assert((int)cudaErrorNotReady == (int)CUDA_ERROR_NOT_READY, "both APIs share their codes");
    /* A few plain calls return something else than a status. */
    return api->role != PLAIN && data->functionReturnValue ? *(int *)data->functionReturnValue : CUDA_SUCCESS;
}

/* Whether the call only went into a graph. A capture that has failed is ended too, with an error. */
static bool follow_captures(const struct api *api, const CUpti_CallbackData *data) {
    if (api->role != BEGINS_CAPTURE && !captures_are_under_way()) return false;
    if (api->role != ENDS_CAPTURE && status_of(api, data) != CUDA_SUCCESS) return false;
    switch (api->role) {
    case BEGINS_CAPTURE:
    case ENDS_CAPTURE: return captures_follow(api->role, stream_at(0, api, data), 0);
    case STREAM_WAITS: return captures_follow(api->role, stream_at(0, api, data), parameter(data, 1));
    case REGISTERS_EVENT: return captures_follow(api->role, stream_at(1, api, data), parameter(data, 0));
    default: return false;
    }
}

static void add_link(const struct gpu_call *call, const struct api *api, const CUpti_CallbackData *data, bool is_done) {
    const struct gpu_stream none = {0};
    switch (api->role) {
    case LAUNCHES_GRAPH: core->link(call, HS_LINK_SUBMIT, stream_at(1, api, data), 0); break;
    case REGISTERS_EVENT: core->link(call, HS_LINK_MARK, stream_at(1, api, data), parameter(data, 0)); break;
    case STREAM_WAITS: core->link(call, HS_LINK_STREAM_WAIT, stream_at(0, api, data), parameter(data, 1)); break;
    case AWAITS_DEVICE: core->link(call, HS_LINK_AWAIT_DEVICE, whole_device(data->context), 0); break;
    case AWAITS_CONTEXT: core->link(call, HS_LINK_AWAIT_DEVICE, whole_device((CUcontext)parameter(data, 0)), 0); break;
    case AWAITS_STREAM:
    case POLLS_STREAM:
        core->link(call, is_done ? HS_LINK_AWAIT_STREAM : HS_LINK_POLL_STREAM, stream_at(0, api, data), 0);
        break;
    case AWAITS_EVENT:
    case POLLS_EVENT:
        core->link(call, is_done ? HS_LINK_AWAIT_EVENT : HS_LINK_POLL_EVENT, none, parameter(data, 0));
        break;
    case COPIES_AND_WAITS: core->link(call, HS_LINK_AWAIT_OWN, none, 0); break;
    default: break;
    }
}

/* The callbacks of a call's entry and exit have no frame in common. */
static __thread struct {
    struct gpu_call call;
    const struct api *api; /* NULL outside a call */
    uint32_t expected_id;
} outermost;

static void enter(struct api *api, const CUpti_CallbackData *data) {
    if (!outermost.api && (api->role == RESETS || api->role == DESTROYS_CONTEXT)) activity_flush(api->role == RESETS);
    bool is_outermost = !outermost.api && core->enter(&outermost.call, &api->function, api);
    *data->correlationData = is_outermost;
    if (is_outermost) outermost.api = api;
    /* A loop of polls would push the launches out of the core's table. */
    if (api->role >= AWAITS_DEVICE) return;
    /* A driver call that the runtime makes may have an id of its own. */
    if (is_outermost || data->correlationId != outermost.expected_id)
        core->expect(outermost.expected_id = data->correlationId, outermost.call.launch);
}

static void leave_outermost(const struct api *api, const CUpti_CallbackData *data, bool is_captured) {
    int status = status_of(api, data);
    /* The event no longer stands for what it did, and this call has no operation. */
    if (is_captured && api->role == REGISTERS_EVENT)
        core->link(&outermost.call, HS_LINK_MARK_OWN, (struct gpu_stream){0}, parameter(data, 0));
    if (core->wants_links && !is_captured && (status == CUDA_SUCCESS || status == CUDA_ERROR_NOT_READY))
        add_link(&outermost.call, api, data, status == CUDA_SUCCESS);
    core->leave(&outermost.call, status == CUDA_SUCCESS ? allocated_bytes(api->role, data) : 0);
    outermost.api = NULL;
    if (status != CUDA_SUCCESS) return;
    if (api->role == ALLOCATES_MANAGED) activity_note_managed_memory();
    if (api->role >= COPIES_AND_WAITS && api->role <= POLLS_EVENT) activity_flush_if_overdue();
}

static void leave(const struct api *api, const CUpti_CallbackData *data) {
    /* During a pause too, since a capture may begin or end in one. */
    bool is_captured = core->wants_links && follow_captures(api, data);
    /* The call during which we were loaded has an exit and no entry. */
    if (outermost.api == api && *data->correlationData) leave_outermost(api, data, is_captured);
    if (!outermost.api && (api->role == LAUNCHES || api->role == LAUNCHES_GRAPH)) samples_drain(data->context);
}

void api_callback(CUpti_CallbackDomain domain, CUpti_CallbackId id, const CUpti_CallbackData *data) {
    if (domain != CUPTI_CB_DOMAIN_DRIVER_API && domain != CUPTI_CB_DOMAIN_RUNTIME_API) return;
    struct api *api = api_of(domain, id);
    if (api->role == IGNORED) return;
    if (data->callbackSite == CUPTI_API_ENTER)
        enter(api, data);
    else
        leave(api, data);
}
