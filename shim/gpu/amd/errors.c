/* Keeps the back end's own calls out of HIP's last error.
 *
 * Up to ROCm 6 every call sets that error, so the program's call overwrites what came before it, and only successes may
 * follow a success. From ROCm 7 an error stays until it is read, but a later failure replaces it. HIP cannot be told to
 * take an error back, so one that a failure of ours displaced is kept here, and handed out when the program asks. */
#include "gpu/amd/amd.h"

static THREAD_LOCAL hip_error unread, displaced;

bool begin_own_calls(struct hip_call *call) {
    if (CALL(hipGetDevice, &call->device) != HIP_OK) {
        call->core->complain("HIP found no GPU that it can use, so gpu=amd measures only the calls on the host");
        return false;
    }
    /* Only an error that outlasts a success shows here, so the version does not matter. */
    unread = CALL(hipPeekAtLastError);
    return true;
}

bool own_call_succeeded(hip_error result) {
    if (result == HIP_OK) return true;
    if (unread) displaced = unread;
    CALL(hipGetLastError);
    CALL(hipGetDevice, &(int){0}); /* hipExtGetLastError shows the latest call's result */
    return false;
}

hip_error hipPeekAtLastError(void) {
    hip_error error = CALL(hipPeekAtLastError);
    return error ? error : displaced;
}

hip_error hipGetLastError(void) {
    hip_error error = CALL(hipGetLastError), older = displaced;
    displaced = HIP_OK;
    return error ? error : older;
}
