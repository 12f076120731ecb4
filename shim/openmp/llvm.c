/* The shim as a tool for OMPT. The types and numbers are those that the OpenMP 5 standard fixes. */
#include "core/definitions.h"
#include "core/process.h"
#include "core/settings.h"
#include "openmp/regions.h"
#include "openmp/runtimes.h"
#include "openmp/stubs.h"

enum { PARALLEL_BEGIN = 3, PARALLEL_END = 4, TASK_SCHEDULE = 6, IMPLICIT_TASK = 7, CONTROL_TOOL = 11, SYNC_WAIT = 16 };
enum { SCOPE_BEGIN = 1 };
enum { SYNC_IMPLICIT = 2, SYNC_TASKWAIT = 5, SYNC_TASKGROUP = 6, SYNC_END_OF_PARALLEL = 9, SYNC_END_OF_TEAMS = 10 };
enum { TASK_YIELDS = 2, TASK_SWITCHES = 7 };
enum { NO_TOOL = -2 };

/* The word that a tool may keep with each region, each task and itself. It starts as 0. */
union tool_data {
    void *task_inquiry;
    struct region *region;
    struct wait wait; /* that the task was in when another took its thread */
};

struct task_frames {
    void *exit, *enter;
};

typedef void *lookup_function(const char *name);

struct tool {
    int (*initialize)(lookup_function *lookup, int device, union tool_data *data);
    void (*finalize)(union tool_data *data);
    union tool_data data;
};

typedef int task_inquiry(int level, int *flags, union tool_data **task, struct task_frames **frames,
                         union tool_data **region, int *thread_number);

/* One for each copy of the runtime that has started. Each copy knows only its own threads. */
enum { MOST_COPIES = 64 };
static struct tool tools[MOST_COPIES];
static uint32_t copies;

static bool is_disabled, has_tool_libraries, has_race_detector;

static void on_parallel_begin(union tool_data *task, const void *frames, union tool_data *parallel, unsigned threads,
                              int flags, const void *call_site) {
    (void)task, (void)frames, (void)threads, (void)flags;
    const void *body = noted_argument; /* OMPT does not tell */
    noted_argument = NULL;
    parallel->region = region_open(body, call_site);
}

static void on_implicit_task(int endpoint, union tool_data *parallel) {
    if (endpoint == SCOPE_BEGIN) region_enter(parallel ? parallel->region : NULL);
}

/* Older runtimes give the barriers at the ends of loops and of regions the same kind. */
static bool has_body_returned(const union tool_data *task) {
    for (size_t i = 0; i < min_u64(LOAD(copies), MOST_COPIES); i++) {
        task_inquiry *inquiry = LOAD(tools[i].data.task_inquiry);
        union tool_data *current = NULL;
        struct task_frames *frames = NULL;
        if (inquiry && inquiry(0, NULL, &current, &frames, NULL, NULL) && current == task)
            return frames && !frames->exit;
    }
    return false;
}

static void on_sync_wait(int kind, int endpoint, union tool_data *parallel, union tool_data *task,
                         const void *call_site) {
    (void)parallel;
    if (endpoint != SCOPE_BEGIN)
        wait_end();
    else if (kind == SYNC_TASKWAIT || kind == SYNC_TASKGROUP)
        wait_begin(FOR_TASKS, NULL);
    else if (kind == SYNC_END_OF_PARALLEL || kind == SYNC_END_OF_TEAMS ||
             (kind == SYNC_IMPLICIT && has_body_returned(task)))
        wait_begin(AT_CLOSING_BARRIER, NULL);
    else
        wait_begin(AT_BARRIER, call_site);
}

static void on_task_schedule(union tool_data *prior, int status, union tool_data *next) {
    if (!next) return;
    if (prior && (status == TASK_SWITCHES || status == TASK_YIELDS)) prior->wait = wait_suspend();
    wait_resume(next->wait);
    next->wait = (struct wait){0};
}

/* What omp_control_tool answers when the program runs alone. */
static int on_control_tool(void) { return NO_TOOL; }

static int initialize(lookup_function *lookup, int device, union tool_data *data) {
    (void)device;
    int (*set_callback)(int event, void *callback) = lookup("ompt_set_callback");
    if (!set_callback) return false;
    STORE(data->task_inquiry, lookup("ompt_get_task_info"));
    set_callback(PARALLEL_BEGIN, on_parallel_begin);
    set_callback(PARALLEL_END, region_close);
    set_callback(IMPLICIT_TASK, on_implicit_task);
    set_callback(SYNC_WAIT, on_sync_wait);
    set_callback(TASK_SCHEDULE, on_task_schedule);
    set_callback(CONTROL_TOOL, on_control_tool);
    return true;
}

/* The runtime may be about to be unloaded. */
static void finalize(union tool_data *data) { STORE(data->task_inquiry, NULL); }

static void tell_of_loss(const char *text) {
    if (process_has_file()) add_note(text, 0);
}

#define LOSS ", so OpenMP's workers are sampled apart from their regions and their waiting is not measured"

/* Stands in front of every ompt_start_tool. If that declines, the runtime would go on to OMP_TOOL_LIBRARIES and then to
 * ThreadSanitizer's helper. */
static struct tool *start_tool(unsigned version, const char *runtime) {
    struct tool *(*original)(unsigned, const char *) = stub_original();
    struct tool *tool = original(version, runtime);
    if (tool && tool->initialize == initialize) return tool; /* it has asked the next definition */
    if (tool || has_tool_libraries || has_race_detector) {
        tell_of_loss("the program has an OMPT tool of its own" LOSS);
        return tool;
    }
    uint32_t copy = FETCH_ADD(copies, 1);
    if (copy >= MOST_COPIES || !regions_init()) {
        tell_of_loss("there was no room for another OpenMP runtime" LOSS);
        return NULL;
    }
    tools[copy] = (struct tool){initialize, finalize, {0}};
    return &tools[copy];
}

void llvm_configure(char **environment) {
    const char *choice = setting(environment, "OMP_TOOL"), *libraries = setting(environment, "OMP_TOOL_LIBRARIES");
    is_disabled = choice && (*choice == 'd' || *choice == 'D');
    has_tool_libraries = libraries && *libraries;
}

void llvm_look_for_tool(const struct library *library) {
    has_race_detector |= library_symbol(library, "__tsan_init") != NULL;
    wrap_functions(library, NAMES("ompt_start_tool"), start_tool);
}

void llvm_attach(const struct library *library) {
    if (is_disabled) add_note("OMP_TOOL is disabled" LOSS, 0);
    if (!library_symbol(library, "ompt_start_tool")) add_note("the OpenMP runtime was built without OMPT" LOSS, 0);
    wrap_functions(library, NAMES("__kmpc_fork_call", "__kmpc_fork_call_if", "__kmpc_fork_teams"), note_third_argument);
    wrap_functions(library, gnu_region_names, note_first_argument);
    wrap_functions(library, gnu_region_start_names, note_first_argument);
    wrap_functions(library, NAMES("GOMP_parallel_reductions"), note_first_argument);
}
