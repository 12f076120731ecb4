/* The inside of libcuda: its start, the tool's callbacks, and the timing of streams. */
#include <dlfcn.h>
#include <errno.h>
#include <stdarg.h>

#include "standin.h"

const struct tool *standin_tool;
__thread CUcontext standin_context;
enum stage standin_stage;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static __thread const struct api_call *innermost;
static __thread bool is_in_callback;
static bool has_own_ids, has_silent_driver;

uint64_t standin_now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000ull + now.tv_nsec;
}

void standin_log(const char *format, ...) {
    FILE *file = SETTING("LOG") ? fopen(SETTING("LOG"), "ae") : NULL;
    if (!file) return;
    va_list arguments;
    va_start(arguments, format);
    vfprintf(file, format, arguments);
    va_end(arguments);
    fputc('\n', file);
    fclose(file);
}

static void notify(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data) {
    if (!standin_tool) return;
    errno = EDOM;
    is_in_callback = true;
    standin_tool->notify(domain, id, data);
    is_in_callback = false;
    if (errno != EDOM) standin_log("refused: a callback changed errno");
}

void standin_notify(CUpti_CallbackId id, CUcontext context, void *descriptor) {
    notify(CUPTI_CB_DOMAIN_RESOURCE, id, &(CUpti_ResourceData){.context = context, .resourceDescriptor = descriptor});
}

static void notify_call(struct api_call *call, CUpti_ApiCallbackSite site) {
    call->data.callbackSite = site;
    call->data.context = standin_context;
    call->data.contextUid = standin_context ? standin_context->id : 0;
    if (!call->outer || !has_silent_driver) notify(call->domain, call->id, &call->data);
}

void standin_enter(struct api_call *call, uint32_t correlation_id) {
    static uint32_t last_id;
    if (is_in_callback) standin_log("refused: %s was called from a callback", call->data.functionName);
    if (!correlation_id && innermost && !has_own_ids) correlation_id = innermost->data.correlationId;
    call->data.correlationId = correlation_id ? correlation_id : __atomic_add_fetch(&last_id, 1, __ATOMIC_RELAXED);
    call->tools_word = UINT64_MAX; /* nothing says that it starts as 0 */
    call->data.correlationData = &call->tools_word;
    call->outer = innermost;
    innermost = call;
    notify_call(call, CUPTI_API_ENTER);
}

int standin_leave(struct api_call *call, int status) {
    call->status = status;
    call->data.functionReturnValue = &call->status;
    notify_call(call, CUPTI_API_EXIT);
    innermost = call->outer;
    return call->status;
}

static pid_t starter;

static void end(void) {
    if (standin_tool && getpid() == starter) standin_tool->check_end();
    standin_stage = ENDED;
}

static void start(void) {
    has_own_ids = SETTING("OWN_IDS");
    has_silent_driver = SETTING("SILENT_DRIVER");
    starter = getpid();
    atexit(end);
    standin_stage = STARTING;
    const char *path = getenv("CUDA_INJECTION64_PATH");
    void *library = path ? dlopen(path, RTLD_NOW) : NULL;
    int (*initialise)(void) = library ? dlsym(library, "InitializeInjection") : NULL;
    uint64_t began_ns = standin_now_ns();
    if (path && (!initialise || !initialise())) standin_log("refused: %s did not start", path);
    if (path) standin_log("injection_ns: %lu", standin_now_ns() - began_ns);
    standin_stage = STARTED;
    for (uint32_t device = 0; device < DEVICES && standin_tool; device++)
        standin_tool->submit(NULL, &(struct work){.kind = CUPTI_ACTIVITY_KIND_DEVICE, .device = device});
    standin_notify(CUPTI_CBID_RESOURCE_CU_INIT_FINISHED, NULL, NULL);
}

CUresult standin_start(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
    return CUDA_SUCCESS;
}

CUstream standin_new_stream(void) {
    static uint32_t last_id = 6;
    CUstream stream = malloc(sizeof *stream);
    pthread_mutex_lock(&lock);
    *stream = (struct CUstream_st){standin_context, ++last_id, .next = standin_context->streams};
    standin_context->streams = stream;
    pthread_mutex_unlock(&lock);
    return stream;
}

CUstream standin_stream(CUstream handle, bool per_thread) {
    static __thread CUstream own[DEVICES];
    if (handle == CU_STREAM_LEGACY || (!handle && !per_thread)) return standin_context->legacy_stream;
    if (handle && handle != CU_STREAM_PER_THREAD) return handle;
    CUstream *stream = &own[standin_context->device];
    return *stream && (*stream)->context == standin_context ? *stream : (*stream = standin_new_stream());
}

CUcontext standin_new_context(uint32_t device) {
    static uint32_t last_id;
    standin_context = malloc(sizeof *standin_context);
    *standin_context = (struct CUctx_st){.device = device, .id = __atomic_add_fetch(&last_id, 1, __ATOMIC_RELAXED)};
    standin_context->legacy_stream = standin_new_stream();
    standin_notify(CUPTI_CBID_RESOURCE_CONTEXT_CREATED, standin_context, NULL);
    return standin_context;
}

CUresult standin_end_context(CUcontext context) {
    standin_notify(CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING, context, NULL);
    if (context->sampler) standin_log("refused: a context was destroyed while it was sampled");
    context->is_dead = true;
    if (standin_context == context) standin_context = NULL;
    return CUDA_SUCCESS;
}

CUresult standin_submit(CUstream stream, struct work work) {
    if (stream->capture) {
        stream->capture->nodes[stream->capture->count++] = work;
        return CUDA_SUCCESS;
    }
    work.device = stream->context->device;
    work.stream = work.stream ? work.stream : stream->id;
    work.id = innermost->data.correlationId;
    work.runtime_id = innermost->outer ? innermost->outer->data.correlationId : 0;
    uint64_t earliest_ns = standin_now_ns() + 2000;
    pthread_mutex_lock(&lock);
    work.start_ns = stream->busy_until_ns > earliest_ns ? stream->busy_until_ns : earliest_ns;
    stream->busy_until_ns = work.start_ns + work.duration_ns;
    pthread_mutex_unlock(&lock);
    if (!standin_tool) return CUDA_SUCCESS;
    if (work.name && standin_tool->serialises(stream->context)) standin_wait_until(work.start_ns + work.duration_ns);
    standin_tool->submit(stream->context, &work);
    return CUDA_SUCCESS;
}

CUresult standin_wait_until(uint64_t time_ns) {
    struct timespec until = {(time_t)(time_ns / 1000000000), (long)(time_ns % 1000000000)};
    while (standin_now_ns() < time_ns) clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
    return CUDA_SUCCESS;
}

CUresult standin_wait_for(CUcontext context) {
    for (CUstream stream = context->streams; stream; stream = stream->next) standin_wait_until(stream->busy_until_ns);
    return CUDA_SUCCESS;
}
