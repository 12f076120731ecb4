/* What the files of the HIP back end share. Nothing here may run in a signal handler. */
#pragma once

#include "core/own_work.h"
#include "gpu/amd/api.h"
#include "gpu/interpose/vendor.h"

enum { MOST_DEVICES = 64 };

struct launch {
    const void *function;
    bool is_loaded; /* a function of a module, and not a kernel's stub on the host */
    struct hip_dim3 grid, block;
    size_t shared_bytes;
    void *stream;
};

struct work {
    enum hs_tally_kind kind;
    uint64_t bytes;
};

#define WORK(kind, bytes) ((struct work){HS_TALLY_##kind, bytes})

enum stream_state {
    STREAM_UNSEEN,    /* the call is not measured, or HIP has no device */
    STREAM_CAPTURING, /* its work goes into a graph */
    STREAM_DOUBTFUL,  /* HIP would not say, so it gets no events */
    STREAM_LIVE,
};

/* A stream, and the events around one operation in it. */
struct bracket {
    enum stream_state state;
    int device;
    void *stream;
    struct launch launch;
    struct gpu_watch watch;
};

struct hip_call {
    const struct gpu_core *core;
    struct gpu_call measured;
    bool is_measured, is_per_thread;
    int device; /* the current one, after begin_own_calls */
    int program_errno;
    hip_error result;
    uint64_t own_since_ns, allocated_bytes;
    struct bracket bracket;
};

/* errors.c: the back end's own calls on a program's thread, which leave no trace in HIP's last error. They may come
 * between a successful begin_own_calls and the program's call, and after that only if it succeeded. */
bool begin_own_calls(struct hip_call *call);
bool own_call_succeeded(hip_error result);

#define CALL(name, ...)                                                                                                \
    ({                                                                                                                 \
        __typeof__(name) *function_ = VENDOR(name);                                                                    \
        function_ ? function_(__VA_ARGS__) : HIP_NOT_SUPPORTED;                                                        \
    })
#define OWN(name, ...)                                                                                                 \
    ({                                                                                                                 \
        bool was_own_ = set_own_work(true), succeeded_ = own_call_succeeded(CALL(name, __VA_ARGS__));                  \
        set_own_work(was_own_);                                                                                        \
        succeeded_;                                                                                                    \
    })

/* Events and kernels belong to the current device, which need not be the stream's. */
static inline bool switch_device(int from, int to) { return from == to || OWN(hipSetDevice, to); }

/* streams.c: the steps around the program's call. */
uint64_t stream_id(const struct hip_call *call, void *stream);
void begin_work(struct hip_call *call, void *stream);
bool has_work(struct hip_call *call); /* if so, end_work must follow */
void end_work(struct hip_call *call, struct work work, bool is_blocking);
void open_launch(struct hip_call *call, struct bracket *bracket, struct launch launch);
bool close_launch(struct hip_call *call, struct bracket *bracket);
void begin_launch(struct hip_call *call, struct launch launch);
void end_launch(struct hip_call *call, void *stop_event);
void begin_link(struct hip_call *call, void *stream, enum hs_gpu_link_kind kind);
void end_link(struct hip_call *call, enum hs_gpu_link_kind kind, void *event);
void link_event(struct hip_call *call, void *event);

/* timing.c */
#define EVERY_STREAM UINT64_MAX
void start_timing(struct hip_call *call, struct bracket *bracket);
void stop_timing(struct hip_call *call, struct bracket *bracket);
void cancel_timing(struct bracket *bracket);
void submit_timing(struct hip_call *call, struct bracket *bracket);
void note_wait(const struct hip_call *call, uint64_t stream);
void forget_device(const struct gpu_core *core, int number);

/* captures.c: while a graph is being captured, asking about an event can spoil it. */
void add_capture(uint64_t stream);
void remove_capture(uint64_t stream);
bool is_any_capturing(void);
void lock_polls(void);
void unlock_polls(void);

/* devices.c */
void describe_device(const struct gpu_core *core, int number);

/* kernels.c */
void name_function(const struct gpu_core *core, const void *function, const char *name);
void shape_kernel(struct hip_call *call, struct bracket *bracket);
struct label *name_launched_kernel(const struct gpu_core *core, const struct launch *launch);
void push_configuration(struct launch launch);
struct launch pop_configuration(const void *stub);

/* images.c: for what HIP has accepted as a code object or a bundle of them. */
void dump_image(const struct gpu_core *core, const void *image);
void dump_file(const struct gpu_core *core, const char *path);

/* sizes.c */
struct work copy(int kind, const void *to, const void *from, uint64_t bytes);
struct work peer(int to_device, int from_device, uint64_t bytes);
struct work work_of_3d(const struct hip_copy_3d *request);
struct work work_of_peer_3d(const struct hip_peer_copy_3d *request);
struct work work_of_driver_2d(const struct hip_driver_copy_2d *request);
struct work work_of_driver_3d(const void *request);
struct work work_of_batch(void **targets, void **sources, const size_t *sizes, size_t count);
struct work work_of_batch_3d(const struct hip_batched_copy_3d *batch, size_t count);
uint64_t volume(struct hip_extent extent);
uint64_t channel_bytes(const struct hip_channels *channels);
uint64_t format_bytes(int format);
uint64_t array_bytes(uint64_t element_bytes, struct hip_extent extent);
struct hip_dim3 blocks_for(struct hip_dim3 threads, struct hip_dim3 block);
