/* libhpcscope-nvidia.so talks to CUPTI. The driver loads it, as CUDA_INJECTION64_PATH asks, when CUDA starts; so it
 * also sees programs that have cudart linked in. Nothing here may run in a signal handler.
 *
 * It is built with CUDA 13's headers, and reads only the part of each record that CUDA 12 has too. */
#pragma once

#include <cupti.h>
#include <cupti_pcsampling.h>

#include "gpu/backend.h"

/* The core is in the preloaded library, which a process may have lost with its environment. */
#pragma weak hpcscope_gpu_core

// clang-format off
#define NEEDED_CUPTI_FUNCTIONS(F)                                                                                      \
    F(GetVersion) F(GetResultString) F(GetTimestamp) F(GetDeviceId) F(GetStreamIdEx) F(GetCubinCrc)                    \
    F(Subscribe) F(Unsubscribe) F(EnableCallback) F(GetCallbackName)                                                   \
    F(ActivityRegisterCallbacks) F(ActivityRegisterTimestampCallback) F(ActivityConfigureUnifiedMemoryCounter)         \
    F(ActivityEnable) F(ActivityFlushAll) F(ActivityGetNextRecord) F(ActivityGetNumDroppedRecords)                     \
    F(PCSamplingEnable) F(PCSamplingDisable) F(PCSamplingGetNumStallReasons) F(PCSamplingGetStallReasons)              \
    F(PCSamplingSetConfigurationAttribute) F(PCSamplingGetData)
// clang-format on

struct cupti {
#define POINTER(name) __typeof__(cupti##name) *name; /* NOLINT(bugprone-macro-parentheses) */
    NEEDED_CUPTI_FUNCTIONS(POINTER)
#undef POINTER
    CUpti_SubscriberHandle subscriber;
};

extern struct cupti cupti;
extern const struct gpu_core *core;

/* library.c: finds a libcupti that fits the driver, and subscribes. If it can't, it has said why. */
bool library_subscribe(CUpti_CallbackFunc callback);

/* Tells the user what is missing, and which of CUPTI's errors is the cause. */
void library_complain(const char *consequence, CUptiResult result);

/* CUPTI must be left alone in a forked child, where it hangs, and after a fatal error, when a call would restart it. */
bool library_is_usable(void);
void library_give_up(CUptiResult cause);

/* What happens besides timing a call. */
enum role {
    IGNORED, /* not even that: it is too quick to matter, and frameworks make several for each launch */
    PLAIN,
    RESETS,
    DESTROYS_CONTEXT,
    LAUNCHES,
    LAUNCHES_GRAPH,
    ALLOCATES,
    ALLOCATES_MANAGED,
    ALLOCATES_PITCHED,
    ALLOCATES_EXTENT,
    COPIES_AND_WAITS,
    /* From here on, they launch nothing. */
    AWAITS_DEVICE,
    AWAITS_CONTEXT,
    AWAITS_STREAM,
    AWAITS_EVENT,
    POLLS_STREAM,
    POLLS_EVENT,
    REGISTERS_EVENT,
    STREAM_WAITS,
    BEGINS_CAPTURE,
    ENDS_CAPTURE,
};

struct api {
    struct gpu_function function;
    enum role role;
    bool has_own_default_stream; /* the _ptsz and _ptds forms */
};

/* roles.c: for names such as __cudaLaunchKernel_ptsz_v13000 and cuMemAlloc_v2. */
struct api api_named(const char *full_name);

/* api.c */
void api_enable(void);
void api_callback(CUpti_CallbackDomain domain, CUpti_CallbackId id, const CUpti_CallbackData *data);

/* captures.c: takes note of a call that has a stream, and returns whether that stream is now being captured. */
bool captures_follow(enum role role, struct gpu_stream stream, uint64_t event);
bool captures_are_under_way(void);

/* activity.c */
bool activity_enable(bool serialise_kernels);
void activity_enable_migrations(void);
void activity_note_managed_memory(void); /* only a program that has some needs to hear that migrations are missing */
void activity_flush(bool force);
void activity_flush_round(bool is_last); /* on the flush thread */
void activity_flush_if_overdue(void);

/* samples.c */
bool samples_configure(void); /* returns whether instructions are to be sampled */
void samples_start(CUcontext context);
void samples_drain(CUcontext context);
void samples_drain_all(void);
void samples_stop(CUcontext context);
void samples_stop_all(void);

/* The name of a cubin in gpubins/. */
struct cubin_name {
    char text[32];
};

struct cubin_name cubin_name(uint64_t crc);
