/* Makes a wrapper of each row of forms.h. */
#include "gpu/amd/amd.h"

const char vendor_library[] = "libamdhip64";

static void begin_own_time(struct hip_call *call) {
    call->program_errno = errno;
    call->own_since_ns = call->core->now_ns();
}

static void end_own_time(struct hip_call *call) {
    call->measured.own_ns += call->core->now_ns() - call->own_since_ns;
    errno = call->program_errno;
}

static bool enter(struct hip_call *call, struct gpu_function *function, bool is_per_thread, const void *call_site) {
    call->core = hpcscope_gpu_core ? hpcscope_gpu_core(HS_GPU_AMD) : NULL;
    if (!call->core) return false;
    call->is_per_thread = is_per_thread;
    call->allocated_bytes = call->measured.own_ns = 0;
    call->is_measured = call->core->enter(&call->measured, function, call_site);
    begin_own_time(call);
    return true;
}

static hip_error leave(struct hip_call *call) {
    end_own_time(call);
    if (call->is_measured) call->core->leave(&call->measured, call->allocated_bytes);
    return call->result;
}

#define FORM(symbol, name, is_per_thread, tally_kind, names, before, after)                                            \
    hip_error symbol PARAMETERS names {                                                                                \
        static struct gpu_function measured = GPU_FUNCTION(name, tally_kind);                                          \
        __typeof__(symbol) *real = VENDOR(symbol);                                                                     \
        if (!real) return HIP_NOT_SUPPORTED;                                                                           \
        struct hip_call call[1];                                                                                       \
        if (!enter(call, &measured, is_per_thread, __builtin_return_address(0))) return real names;                    \
        before;                                                                                                        \
        end_own_time(call);                                                                                            \
        call->result = real names;                                                                                     \
        begin_own_time(call);                                                                                          \
        after;                                                                                                         \
        return leave(call);                                                                                            \
    }
#include "gpu/amd/forms.h"
