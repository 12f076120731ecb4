/* Stand-ins for libcudart, libcuda and libcupti, after what NVIDIA's headers and manual say. Kernels do not execute:
 * each takes a microsecond of a simulated stream, or as many nanoseconds as its first argument if its name has `spin`.
 *
 * Variables whose names start with CUDA_STANDIN_ choose among the behaviours that a tool must expect:
 *
 *   LOG=FILE          gets a line for each misuse ("refused: ...") and for each fact that a test may ask about
 *   cuptiNAME=N       that function answers N
 *   UNFIT=TEXT        a libcupti with this in its path answers cuptiSubscribe with 999
 *   DRIVER, VERSION   what cuDriverGetVersion and cuptiGetVersion say
 *   OWN_IDS           a driver call inside a runtime call has a correlation id of its own
 *   SILENT_DRIVER     it has no callbacks at all
 *   BUFFER_RECORDS=N  a buffer is full after so many records
 *   DROP, UNTIMED, REVERSED, STRAY, GARBLED=N
 *                     every Nth kernel's record is dropped, has no times, ends before it starts, has the id of no
 *                     call, or is of no known kind
 *   FATAL=N           CUPTI gives up at the Nth kernel
 *   KERNEL_NS=N       how long a kernel takes
 *   SAMPLES=FILE      lines of kernel, function, offset, stall reason and count: what each launch is sampled with
 *   LOST_SAMPLES=N    how many more the hardware drops
 *   BAD_ATTRIBUTE=N   that attribute of PC sampling is refused, though the call succeeds */
#pragma once

#include <cupti.h>
#include <cupti_pcsampling.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof(array)[0])
#define SETTING(name) getenv("CUDA_STANDIN_" name)
#define NUMBER(name, otherwise) (SETTING(name) ? strtoll(SETTING(name), NULL, 10) : (otherwise))
#define PASTE_NOW(a, b) a##b
#define PASTE(a, b) PASTE_NOW(a, b)

/* driver.c and runtime.c are compiled a second time, for the _ptsz and _ptds forms. */
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
enum { PER_THREAD = true };
#else
enum { PER_THREAD = false };
#endif

enum { DEVICES = 2 };

struct CUstream_st {
    CUcontext context;
    uint32_t id;
    uint64_t busy_until_ns;
    CUgraph capture;
    CUstream next;
};

struct CUctx_st {
    uint32_t device, id;
    bool is_dead;
    CUstream streams, legacy_stream;
    void *sampler; /* CUPTI's */
};

struct CUmod_st {
    char *cubin;
    size_t bytes;
};

struct CUfunc_st {
    CUmodule module;
    char *name;
};

/* Times are CLOCK_MONOTONIC's. */
struct work {
    CUpti_ActivityKind kind;
    uint32_t direction; /* of a copy or a migration */
    uint32_t device, stream, id, runtime_id;
    uint64_t start_ns, duration_ns, bytes;
    const char *name;
    CUmodule module;
    uint32_t grid[3], block[3], registers, shared_bytes;
};

struct CUgraph_st {
    size_t count;
    struct work nodes[64];
};

struct CUevent_st {
    uint64_t time_ns;
};

/* How libcuda reaches an attached libcupti. */
struct tool {
    void (*notify)(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data);
    void (*submit)(CUcontext context, const struct work *work);
    bool (*serialises)(CUcontext context);
    void (*check_end)(void);
};

struct api_call {
    CUpti_CallbackDomain domain;
    CUpti_CallbackId id;
    CUpti_CallbackData data;
    uint64_t tools_word;
    const struct api_call *outer;
    int status;
};

/* device.c, in libcuda */
extern const struct tool *standin_tool;
extern __thread CUcontext standin_context;
extern enum stage { UNSTARTED, STARTING, STARTED, ENDED } standin_stage;

uint64_t standin_now_ns(void);
void standin_log(const char *format, ...) __attribute__((format(printf, 1, 2)));
void standin_enter(struct api_call *call, uint32_t correlation_id); /* 0 for the next */
int standin_leave(struct api_call *call, int status);
void standin_notify(CUpti_CallbackId id, CUcontext context, void *descriptor);
CUresult standin_start(void);
CUcontext standin_new_context(uint32_t device);
CUresult standin_end_context(CUcontext context);
CUstream standin_new_stream(void);
CUstream standin_stream(CUstream handle, bool per_thread);
CUresult standin_submit(CUstream stream, struct work work);
CUresult standin_wait_until(uint64_t time_ns);
CUresult standin_wait_for(CUcontext context);

/* The body of an API function. `name` is that of its callback id, and `action` gives its status. */
#define TRACED(domain_name, name, parameters_type, action, ...)                                                        \
    struct api_call call = {                                                                                           \
        .domain = CUPTI_CB_DOMAIN_##domain_name##_API,                                                                 \
        .id = PASTE(CUPTI_##domain_name##_TRACE_CBID_, name),                                                          \
        .data = {.functionName = __func__, .functionParams = &(parameters_type){__VA_ARGS__}},                         \
    };                                                                                                                 \
    standin_enter(&call, 0);                                                                                           \
    return standin_leave(&call, (int)(action))

/* libcupti */
CUptiResult standin_admit(const char *function);
void standin_give_up(void);
void activity_submit(const struct work *work);
bool activity_is_enabled(CUpti_ActivityKind kind);
void activity_check_end(void);
void sampling_submit(CUcontext context, const struct work *work);

/* The first line of each function that needs a driver. */
#define ADMIT()                                                                                                        \
    CUptiResult admission = standin_admit(__func__);                                                                   \
    if (admission != CUPTI_SUCCESS) return admission

#define REFUSE_IF(condition, error)                                                                                    \
    if (condition) return standin_log("refused: %s, since %s", __func__, #condition), CUPTI_ERROR_##error
