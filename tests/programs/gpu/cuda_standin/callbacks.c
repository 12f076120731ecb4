/* libcupti: the subscriber, and the calls that NVIDIA's own library answers without a driver. */
#include <dlfcn.h>

#include "standin.h"

#ifndef REAL_CUPTI
#define REAL_CUPTI "/usr/local/cuda/lib64/libcupti.so.13"
#endif

static struct CUpti_Subscriber_st {
    CUpti_CallbackFunc callback;
    void *argument;
    bool enabled[CUPTI_CB_DOMAIN_SIZE][2048];
} subscriber;
static bool is_forked, has_given_up;

static void *real_function(const char *name) {
    void *library = dlopen(REAL_CUPTI, RTLD_LAZY);
    if (!library) abort();
    return dlsym(library, name);
}

#define FORWARD(name, parameters, ...)                                                                                 \
    CUptiResult name parameters {                                                                                      \
        static __typeof__(name) *real;                                                                                 \
        if (!real) real = real_function(#name);                                                                        \
        return real(__VA_ARGS__);                                                                                      \
    }

FORWARD(cuptiGetResultString, (CUptiResult result, const char **text), result, text)
FORWARD(cuptiGetCallbackName, (CUpti_CallbackDomain domain, uint32_t id, const char **name), domain, id, name)
FORWARD(cuptiGetCubinCrc, (CUpti_GetCubinCrcParams * request), request)
FORWARD(cuptiGetTimestamp, (uint64_t * time_ns), time_ns)
FORWARD(cuptiActivityGetNextRecord, (uint8_t * buffer, size_t bytes, CUpti_Activity **record), buffer, bytes, record)

static CUptiResult chosen_answer(const char *function) {
    char name[128] = "CUDA_STANDIN_";
    const char *answer = getenv(strcat(name, function));
    return answer ? (CUptiResult)atoi(answer) : CUPTI_SUCCESS;
}

CUptiResult standin_admit(const char *function) {
    const char *fault = !subscriber.callback     ? "without a subscriber"
                        : is_forked              ? "in a forked child"
                        : has_given_up           ? "after a fatal error"
                        : standin_stage == ENDED ? "after the driver's end"
                                                 : NULL;
    if (fault) standin_log("refused: %s %s", function, fault);
    return fault ? CUPTI_ERROR_NOT_INITIALIZED : chosen_answer(function);
}

static void notify(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data) {
    if (subscriber.enabled[domain][id]) subscriber.callback(subscriber.argument, domain, id, data);
}

void standin_give_up(void) {
    notify(CUPTI_CB_DOMAIN_STATE, CUPTI_CBID_STATE_FATAL_ERROR,
           &(CUpti_StateData){.notification = {CUPTI_ERROR_HARDWARE, NULL}});
    has_given_up = true;
    standin_tool = NULL;
}

static void submit(CUcontext context, const struct work *work) {
    activity_submit(work);
    if (work->module && context->sampler) sampling_submit(context, work);
}

static bool serialises(CUcontext context) {
    return context->sampler || activity_is_enabled(CUPTI_ACTIVITY_KIND_KERNEL);
}

static void note_fork(void) { is_forked = true; }

CUptiResult cuptiGetVersion(uint32_t *version) {
    *version = NUMBER("VERSION", CUPTI_API_VERSION);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *handle, CUpti_CallbackFunc callback, void *argument) {
    static const struct tool tool = {notify, submit, serialises, activity_check_end};
    Dl_info self;
    dladdr(&subscriber, &self);
    standin_log("asked: %s", self.dli_fname);
    if (SETTING("UNFIT") && strstr(self.dli_fname, SETTING("UNFIT"))) return CUPTI_ERROR_UNKNOWN;
    if (chosen_answer(__func__)) return chosen_answer(__func__);
    if (standin_tool) return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    subscriber.callback = callback;
    subscriber.argument = argument;
    *handle = &subscriber;
    standin_tool = &tool;
    pthread_atfork(NULL, NULL, note_fork);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle handle) {
    ADMIT();
    REFUSE_IF(handle != &subscriber, INVALID_PARAMETER);
    standin_tool = NULL;
    memset(&subscriber, 0, sizeof subscriber);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(uint32_t enable, CUpti_SubscriberHandle handle, CUpti_CallbackDomain domain,
                                CUpti_CallbackId id) {
    REFUSE_IF(handle != &subscriber || !subscriber.callback, INVALID_PARAMETER);
    REFUSE_IF(domain >= CUPTI_CB_DOMAIN_SIZE || !id || id >= COUNT(subscriber.enabled[0]), INVALID_PARAMETER);
    subscriber.enabled[domain][id] = enable;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetDeviceId(CUcontext context, uint32_t *device) {
    ADMIT();
    if (!context && !(context = standin_context)) return CUPTI_ERROR_INVALID_DEVICE;
    REFUSE_IF(context->is_dead, INVALID_DEVICE);
    *device = context->device;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetStreamIdEx(CUcontext context, CUstream handle, uint8_t per_thread, uint32_t *id) {
    ADMIT();
    CUstream stream = standin_stream(handle, per_thread);
    if (context && stream->context != context) return CUPTI_ERROR_INVALID_STREAM;
    *id = stream->id;
    return CUPTI_SUCCESS;
}
