/* A back end that takes its orders from stdin, one a line, to test the GPU core alone. Times are from its start.
 *
 *   call NAME KIND ID [LINK DEVICE STREAM EVENT]   a call of the API; records may then use its id
 *   nested NAME ID INNER_ID                        a call that makes another
 *   record ID KIND DEVICE STREAM START END BYTES THREADS REGISTERS SHARED NAME    a START of -1 is a missing time
 *   device NUMBER MAJOR WARPS BLOCKS REGISTERS SHARED
 *   samples ID FILE SYMBOL OFFSET STALL COUNT
 *   dump PATH NAME
 *   launches COUNT FIRST_ID                        so many calls, each with its record
 *   abandon                                        a call that is never left, as after an exception
 *   watch                                          an operation that is over once the order `finish` has been given
 *   second_vendor                                  starts one whose exit handler must come after the last flush
 *   exec PATH
 *   work MILLISECONDS, sleep MILLISECONDS, flush, fork, stop, start, setgid, kill, quit
 *
 * A line that starts with `thread` is carried out on a new thread, and one with `deeper` further down the stack. After
 * `retire`, the main thread ends and another goes on. */
#include <hpcscope.h>
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "gpu/backend.h"

#pragma weak hpcscope_gpu_core

static const struct gpu_core *core;
static uint64_t origin_ns;
static char *lines, *rest; /* what is left of the script, and of the line */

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
    core->start(HS_GPU_NVIDIA, NULL);
}

static struct gpu_launch open_call(struct gpu_call *call) {
    if (!core->enter(call, function("openCall", HS_TALLY_CALL), open_call)) abort();
    return call->launch;
}

__attribute__((noinline)) static void abandon(void) {
    struct gpu_call call;
    open_call(&call);
}

static bool is_finished, is_vendor_gone;

static bool finish(struct gpu_watch *watch) {
    if (LOAD(is_vendor_gone)) abort();
    watch->operation.start_ns = watch->launch.time_ns;
    watch->operation.end_ns = watch->launch.time_ns + 1000;
    return LOAD(is_finished);
}

static void add_watch(void) {
    struct gpu_call call;
    core->watch(&(struct gpu_watch){open_call(&call), {.kind = HS_TALLY_KERNEL}, .finish = finish});
    core->leave(&call, 0);
}

static void end_vendor(void) { STORE(is_vendor_gone, true); }

static void start_second_vendor(void) {
    atexit(end_vendor);
    core->start(HS_GPU_AMD, NULL);
}

static void *obey(void *unused);

__attribute__((noinline)) static void go_deeper(void) {
    volatile char room[4096];
    for (size_t i = 0; i < sizeof room; i++) room[i] = 0x55;
    obey(NULL);
}

static void *obey_all(void *unused) {
    while ((rest = strsep(&lines, "\n"))) obey(NULL);
    return unused;
}

static void say_goodbye(void) {
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    printf("SIGTERM is %s\n", sigismember(&mask, SIGTERM) ? "blocked" : "open");
    STORE(is_finished, true);
}

static void retire(void) {
    pthread_t heir;
    if (atexit(say_goodbye) || pthread_create(&heir, NULL, obey_all, NULL)) abort();
    pthread_exit(NULL);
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
    ON("abandon", abandon());
    ON("deeper", go_deeper());
    ON("watch", add_watch());
    ON("finish", STORE(is_finished, true));
    ON("second_vendor", start_second_vendor());
    ON("exec", execl(rest, rest, NULL));
    ON("retire", retire());
    ON("setgid", setgid(getgid()) ? abort() : (void)0);
    ON("kill", raise(SIGKILL));
    ON("quit", _exit(0));
    return unused;
}

int main(void) {
    if (!hpcscope_gpu_core || !(core = hpcscope_gpu_core(HS_GPU_NVIDIA))) return 2;
    core->start(HS_GPU_NVIDIA, NULL);
    /* All at once, since a forked child shares the input's position. */
    char *script = NULL;
    if (getdelim(&script, &(size_t){0}, 0, stdin) < 0) return 0;
    origin_ns = core->now_ns();
    for (lines = script; (rest = strsep(&lines, "\n"));) obey(NULL);
    free(script);
    return 0;
}
