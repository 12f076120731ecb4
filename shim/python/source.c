/* Adds Python frames to call paths, once an interpreter is loaded. */
#include "core/source.h"

#include "core/path.h"
#include "python/interpreter.h"
#include "python/weave.h"

/* Made when the interpreter is first seen on a thread's stack. Most of it is never touched. */
struct workspace {
    struct reader reader;
    struct python_stack stack;
};

struct python_thread {
    struct workspace *workspace;
    /* The modules' generation when the interpreter was last on the stack. Under another it may have been unloaded, and
     * so it may once the thread has no state in it, which makes this 0. */
    uint32_t generation;
};

static uint64_t python_variant(struct thread *thread, void *state) {
    struct python_thread *own = state;
    (void)thread;
    if (own->generation != LOAD(modules_generation)) return 0;
    uintptr_t thread_state = python.thread_state();
    if (!thread_state) return own->generation = 0;
    /* A wrapped call finds the frames in order, unless a signal handler makes it, or this is a daemon thread whose
     * state has been freed. */
    if (python.is_finalizing()) reader_forget(&own->workspace->reader);
    return frames_hash(&own->workspace->reader, thread_state);
}

static void amend_path(struct thread *thread, void *state) {
    struct python_thread *own = state;
    struct unwinder *unwinder = &thread->unwinder;
    uint32_t generation = LOAD(modules_generation);
    if (!path_has_interpreter(unwinder) && !(unwind_is_partial(unwinder) && own->generation == generation)) return;
    if (!own->workspace && !(own->workspace = sys_allocate(sizeof *own->workspace))) return;
    struct reader *reader = &own->workspace->reader;
    struct python_stack *stack = &own->workspace->stack;
    reader->stack = &unwinder->walk.stack;
    if (thread->interruption.registers || own->generation != generation) reader_forget(reader);

    uintptr_t thread_state = python.thread_state();
    stack->count = stack->is_cut = 0;
    bool is_read = !thread_state || frames_read(reader, thread_state, stack);
    /* In these cases python_variant has not described the frames. */
    if (!is_read || (thread_state && own->generation != generation)) unwinder->memorable_count = 0;
    if (thread_state) own->generation = generation;
    weave(unwinder, is_read ? stack : NULL);
}

static void stop_thread(struct thread *thread, void *state) {
    struct python_thread *own = state;
    (void)thread;
    if (own->workspace) SYS(munmap, own->workspace, sizeof *own->workspace);
    *own = (struct python_thread){0};
}

/* Python is noticed without being asked for. */
static bool configure(char **environment) {
    (void)environment;
    return true;
}

static void on_library(const struct library *library);

SOURCE(source) = {
    .state_bytes = sizeof(struct python_thread),
    .configure = configure,
    .stop_thread = stop_thread,
    .on_library = on_library,
};

/* The hooks are set only now, so that other programs do not pay for them. */
static void on_library(const struct library *library) {
    if (!interpreter_attach(library)) return;
    STORE(source.path_variant, python_variant);
    STORE(source.amend_path, amend_path);
    STORE(paths_are_amended, true);
}
