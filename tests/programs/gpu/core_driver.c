/* A back end that takes its orders from stdin, one a line, to test the GPU core alone. Times are from its start.
 *
 *   call NAME KIND ID [LINK DEVICE STREAM EVENT]   a call of the API; records may then use its id
 *   nested NAME ID INNER_ID                        a call that makes another
 *   record ID KIND DEVICE STREAM START END BYTES THREADS REGISTERS SHARED NAME    a START of -1 is a missing time
 *   device NUMBER MAJOR WARPS BLOCKS REGISTERS SHARED
 *   samples ID FILE SYMBOL OFFSET STALL COUNT
 *   dump PATH NAME
 *   launches COUNT FIRST_ID                        so many calls, each with its record
 *   work MILLISECONDS, sleep MILLISECONDS, flush, fork, stop, start, kill, quit
 *
 * A line that starts with `thread` is carried out on a new thread. */
#include <hpcscope.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "gpu/backend.h"

#pragma weak hpcscope_gpu_core

static const struct gpu_core *core;
static uint64_t origin_ns;
static char *rest;

static char *word(void) { return strsep(&rest, " "); }
static int64_t number(void) { return strtoll(word(), NULL, 10); }
static uint32_t device(void) { return gpu_device_id(HS_GPU_NVIDIA, (uint32_t)number()); }

static struct gpu_function *function(const char *name, enum hs_tally_kind kind) {
    static struct gpu_function known[64];
    struct gpu_function *found = known;
    while (found->label.name && strcmp(found->label.name, name) != 0) found++;
    if (!found->label.name) *found = (struct gpu_function)GPU_FUNCTION(strdup(name), kind);
    return found;
}

__attribute__((noinline)) static void make_call(void) {
    const char *name = word();
    struct gpu_call call;
    bool is_tracked = core->enter(&call, function(name, number()), make_call);
    core->expect((uint32_t)number(), call.launch);
    if (!is_tracked) return;
    while (rest) {
        enum hs_gpu_link_kind kind = number();
        struct gpu_stream stream = {.device = device()};
        stream.id = (uint64_t)number();
        core->link(&call, kind, stream, (uint64_t)number());
    }
    core->leave(&call, 0);
}

__attribute__((noinline)) static void make_inner_call(uint32_t id) {
    struct gpu_call call;
    if (core->enter(&call, function("innerCall", HS_TALLY_CALL), make_inner_call)) abort();
    core->expect(id, call.launch);
}

__attribute__((noinline)) static void make_nested_call(void) {
    struct gpu_call call;
    if (!core->enter(&call, function(word(), HS_TALLY_CALL), make_nested_call)) abort();
    core->expect((uint32_t)number(), call.launch);
    make_inner_call((uint32_t)number());
    core->leave(&call, 0);
}

static void add_record(void) {
    uint32_t id = (uint32_t)number();
    struct gpu_operation operation = {.kind = number(), .blocks = 1};
    operation.stream.device = device();
    operation.stream.id = (uint64_t)number();
    int64_t start = number();
    operation.start_ns = start < 0 ? 0 : origin_ns + (uint64_t)start;
    operation.end_ns = origin_ns + (uint64_t)number();
    operation.bytes = (uint64_t)number();
    operation.block_threads = (uint32_t)number();
    operation.registers = (uint32_t)number();
    operation.static_shared_bytes = (uint32_t)number();
    operation.kernel = core->kernel(rest);
    core->record_by_id(id, &operation);
}

static void add_device(void) {
    uint32_t id = device();
    struct hs_gpu_device facts = {.multiprocessors = 1, .warp_threads = 32, .compute_major = (uint32_t)number()};
    facts.most_warps = (uint32_t)number();
    facts.most_blocks = (uint32_t)number();
    facts.most_registers = (uint32_t)number();
    facts.most_shared_bytes = (uint32_t)number();
    core->describe_device(id, &facts, "Scripted GPU", "");
}

static void add_samples(void) {
    uint32_t id = (uint32_t)number();
    const char *file = word(), *symbol = word();
    uint64_t offset = (uint64_t)number(), counts[STALL_KINDS] = {0};
    enum gpu_stall stall = number();
    counts[stall] = (uint64_t)number();
    core->record_samples(id, file, symbol, offset, counts);
}

static void dump(void) {
    static char bytes[1 << 22];
    FILE *file = fopen(word(), "rb");
    if (!file) abort();
    core->dump(word(), bytes, fread(bytes, 1, sizeof bytes, file));
    fclose(file);
}

__attribute__((noinline)) static void launch_many(void) {
    int64_t count = number();
    struct gpu_function *launch = function("launchMany", HS_TALLY_CALL);
    for (uint32_t id = (uint32_t)number(); count--; id++) {
        struct gpu_call call;
        if (!core->enter(&call, launch, launch_many)) abort();
        core->expect(id, call.launch);
        core->leave(&call, 0);
        uint64_t start_ns = call.launch.time_ns;
        core->record_by_id(id, &(struct gpu_operation){HS_TALLY_KERNEL, .start_ns = start_ns, .end_ns = start_ns + 50});
    }
}

__attribute__((noinline)) static void work(void) {
    for (uint64_t end_ns = core->now_ns() + (uint64_t)number() * 1000000; core->now_ns() < end_ns;)
        for (volatile int i = 0; i < 10000; i++) continue;
}

__attribute__((noinline)) static void doze(void) {
    usleep((useconds_t)number() * 1000);
    __asm__ volatile("");
}

static void continue_in_child(void) {
    pid_t child = fork();
    int status = 0;
    if (child) exit(waitpid(child, &status, 0) != child || status);
    core->start(NULL);
}

static void *obey(void *unused) {
    const char *order = word();
#define ON(name, action)                                                                                               \
    if (strcmp(order, name) == 0) (action)
    pthread_t thread;
    ON("thread", pthread_create(&thread, NULL, obey, NULL) || pthread_join(thread, NULL));
    ON("call", make_call());
    ON("nested", make_nested_call());
    ON("record", add_record());
    ON("device", add_device());
    ON("samples", add_samples());
    ON("dump", dump());
    ON("launches", launch_many());
    ON("work", work());
    ON("sleep", doze());
    ON("flush", core->flush(true));
    ON("fork", continue_in_child());
    ON("stop", hpcscope_stop());
    ON("start", hpcscope_start());
    ON("kill", raise(SIGKILL));
    ON("quit", _exit(0));
    return unused;
}

int main(void) {
    if (!hpcscope_gpu_core || !(core = hpcscope_gpu_core(HS_GPU_NVIDIA))) return 2;
    core->start(NULL);
    /* All at once, since a forked child shares the input's position. */
    char *script = NULL;
    if (getdelim(&script, &(size_t){0}, 0, stdin) < 0) return 0;
    origin_ns = core->now_ns();
    for (char *lines = script; (rest = strsep(&lines, "\n"));) obey(NULL);
    free(script);
    return 0;
}
