/* Wraps libgomp. Nothing here has to be undone if an exception or a cancellation passes through. */
#include "openmp/regions.h"
#include "openmp/runtimes.h"
#include "openmp/stubs.h"

typedef void body_function(void *);

/* All arguments and results are in integer registers or stack words, so one form fits each group of functions. */
#define REST long c, long d, long e, long f, long g, long h
#define MORE long i, long j, long k
typedef long region_function(void *body, void *data, REST);
typedef long task_function(void *body, void *data, REST, MORE);
typedef long wait_function(long argument);

static void run_body(void *argument) {
    struct region *region = argument;
    region_enter(region);
    region->body(region->data);
    wait_begin(AT_CLOSING_BARRIER, NULL);
}

static void run_unrecorded_body(void *data) {
    body_function *body = stub_original();
    region_enter(NULL);
    body(data);
}

static void run_task(void *data) {
    body_function *body = stub_original();
    struct wait wait = wait_suspend();
    body(data);
    wait_resume(wait);
}

static void *stub_or_original(void *body, body_function *wrapper) {
    void *stub = stub_for(body, wrapper);
    return stub ? stub : body;
}

static inline long start_region(bool has_reductions, void *body, void *data, REST, const void *call_site) {
    region_function *original = stub_original();
    struct region *region = region_open(body, call_site);
    if (!region) return original(stub_or_original(body, run_unrecorded_body), data, c, d, e, f, g, h);
    region->first_word = has_reductions ? *(void **)data : NULL;
    region->body = body;
    region->data = data;
    return original(run_body, region, c, d, e, f, g, h);
}

static long on_region_start(void *body, void *data, REST) {
    return start_region(false, body, data, c, d, e, f, g, h, __builtin_return_address(0));
}

static void on_region_end(void) {
    void (*original)(void) = stub_original();
    wait_begin(AT_CLOSING_BARRIER, NULL);
    original();
    region_close();
}

#define WHOLE_REGION(name, has_reductions)                                                                             \
    static long name(void *body, void *data, REST) {                                                                   \
        long result = start_region(has_reductions, body, data, c, d, e, f, g, h, __builtin_return_address(0));         \
        region_close();                                                                                                \
        return result;                                                                                                 \
    }
WHOLE_REGION(on_region, false)
WHOLE_REGION(on_region_with_reductions, true)

#define WAIT(name, kind)                                                                                               \
    static long name(long argument) {                                                                                  \
        wait_function *original = stub_original();                                                                     \
        wait_begin(kind, __builtin_return_address(0));                                                                 \
        long result = original(argument);                                                                              \
        wait_end();                                                                                                    \
        return result;                                                                                                 \
    }
WAIT(on_barrier, AT_BARRIER)
WAIT(on_wait, FOR_TASKS)

/* libgomp reads and writes a task's data, so that cannot carry the body as a region's does. */
static long on_task(void *body, void *data, REST, MORE) {
    task_function *original = stub_original();
    return original(stub_or_original(body, run_task), data, c, d, e, f, g, h, i, j, k);
}

/* It waits for its tasks itself, unless the construct says `nogroup`. */
static long on_task_loop(void *body, void *data, REST, MORE) {
    enum { NO_GROUP = 1 << 11 };
    task_function *original = stub_original();
    long flags = f;
    if (!(flags & NO_GROUP)) wait_begin(FOR_TASKS, NULL);
    long result = original(stub_or_original(body, run_task), data, c, d, e, f, g, h, i, j, k);
    wait_end();
    return result;
}

const char *const gnu_region_names[] = {
    "GOMP_parallel",
    "GOMP_parallel_sections",
    "GOMP_parallel_loop_static",
    "GOMP_parallel_loop_dynamic",
    "GOMP_parallel_loop_guided",
    "GOMP_parallel_loop_runtime",
    "GOMP_parallel_loop_nonmonotonic_dynamic",
    "GOMP_parallel_loop_nonmonotonic_guided",
    "GOMP_parallel_loop_nonmonotonic_runtime",
    "GOMP_parallel_loop_maybe_nonmonotonic_runtime",
    NULL,
};

const char *const gnu_region_start_names[] = {
    "GOMP_parallel_start",
    "GOMP_parallel_sections_start",
    "GOMP_parallel_loop_static_start",
    "GOMP_parallel_loop_dynamic_start",
    "GOMP_parallel_loop_guided_start",
    "GOMP_parallel_loop_runtime_start",
    NULL,
};

void gnu_attach(const struct library *library) {
    wrap_functions(library, gnu_region_names, on_region);
    wrap_functions(library, NAMES("GOMP_parallel_reductions"), on_region_with_reductions);
    wrap_functions(library, gnu_region_start_names, on_region_start);
    wrap_functions(library, NAMES("GOMP_parallel_end"), on_region_end);
    wrap_functions(library,
                   NAMES("GOMP_barrier", "GOMP_barrier_cancel", "GOMP_loop_end", "GOMP_loop_end_cancel",
                         "GOMP_sections_end", "GOMP_sections_end_cancel", "GOMP_workshare_task_reduction_unregister"),
                   on_barrier);
    /* The barrier of `copyprivate` is in the first of its two calls for some threads, and in the second for one. */
    wrap_functions(library,
                   NAMES("GOMP_taskwait", "GOMP_taskwait_depend", "GOMP_taskgroup_end", "GOMP_single_copy_start",
                         "GOMP_single_copy_end"),
                   on_wait);
    wrap_functions(library, NAMES("GOMP_task"), on_task);
    wrap_functions(library, NAMES("GOMP_taskloop", "GOMP_taskloop_ull"), on_task_loop);
}
