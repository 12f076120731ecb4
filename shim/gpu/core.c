/* The GPU core as a source of events, and its face to the back ends. The source's hooks may run in a signal handler. */
#include "core/labels.h"
#include "core/process.h"
#include "core/settings.h"
#include "gpu/parts.h"

static uint64_t wanted_vendors; /* a bit for each */

void gpu_complain(const char *text) {
    enum { MOST_COMPLAINTS = 32 };
    static const struct label *said[MOST_COMPLAINTS];
    const struct label *complaint = label_for(HS_LABEL_PLACEHOLDER, text, NULL, 0), *found = complaint;
    for (size_t i = 0; found && i < MOST_COMPLAINTS; i++) {
        found = NULL;
        __atomic_compare_exchange_n(&said[i], &found, complaint, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE);
        if (found == complaint) return;
    }
    if (!found && process_has_file()) complain(text);
}

static struct label *kernel_label(const char *name) {
    return name ? label_for(HS_LABEL_GPU_KERNEL, name, NULL, 0) : NULL;
}

static void describe_device(uint32_t id, const struct hs_gpu_device *device, const char *name, const char *identity) {
    if (process_has_file()) define_gpu_device(id, device, name, identity);
}

static struct gpu_core core = {
    .now_ns = now_ns,
    .complain = gpu_complain,
    .start = gpu_start,
    .flush = gpu_flush,
    .enter = gpu_enter,
    .link = gpu_link,
    .leave = gpu_leave,
    .kernel = kernel_label,
    .describe_device = describe_device,
    .record = gpu_record,
    .watch = gpu_watch,
    .expect = gpu_expect,
    .record_by_id = gpu_record_by_id,
    .record_samples = gpu_record_samples,
    .dump = gpu_dump,
    .account = gpu_account,
};

const struct gpu_core *hpcscope_gpu_core(enum hs_gpu_vendor vendor) {
    process_start_early();
    return wanted_vendors >> vendor & 1 && process_has_file() ? &core : NULL;
}

static bool configure(char **environment) {
    core.wants_links = settings.trace;
    return (wanted_vendors = setting_number(environment, "HPCSCOPE_GPU_VENDORS"));
}

static void start_thread(struct thread *thread, void *state) {
    (void)state;
    bool is_forked_child = thread->index == 0 && store_epoch > 1;
    if (!is_forked_child) return;
    gpu_operations_reset();
    gpu_launches_reset();
    gpu_watches_reset();
    gpu_flush_reset();
}

static void stop_thread(struct thread *thread, void *state) {
    if (thread->index == 0) gpu_flush_note_end_of_main();
    stream_close(&((struct trace *)state)->stream);
}

/* For _exit, which runs no exit handlers. */
static void settle_process(struct thread *main_thread) {
    (void)main_thread;
    gpu_flush_last();
}

static void on_exec(struct thread *thread, void *state, bool starting) {
    (void)state;
    if (starting && thread == current_thread) gpu_flush_before_exec();
}

SOURCE(source) = {
    .state_bytes = sizeof(struct trace),
    .configure = configure,
    .start_thread = start_thread,
    .stop_thread = stop_thread,
    .settle_process = settle_process,
    .on_exec = on_exec,
};

struct trace *gpu_links_of(struct thread *thread) {
    return source_state(&source, thread);
}
