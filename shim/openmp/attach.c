/* Recognises OpenMP runtimes as they are loaded. A process may have several, each under a name of its own. */
#include "core/source.h"
#include "core/text.h"
#include "openmp/regions.h"
#include "openmp/runtimes.h"
#include "openmp/stubs.h"

static struct label runtime_label = {.name = "<omp runtime>"};

/* Those of one library, so that all modules are searched once for them. */
static struct rebinding rebindings[64];
static size_t rebinding_count;

void wrap_functions(const struct library *library, const char *const *names, void *wrapper) {
    for (; *names && rebinding_count < COUNT(rebindings); names++) {
        void *original = library_symbol(library, *names);
        void *stub = original && !is_stub(original) ? stub_for(original, wrapper) : NULL;
        if (stub && library_redefine(library, *names, stub))
            rebindings[rebinding_count++] = (struct rebinding){original, stub};
    }
}

/* A library that has a runtime linked into it also has code that must not be hidden. */
static bool is_named_like_a_runtime(const struct library *library) {
    for (const char *rest = library->soname; *rest; rest++)
        if (text_after(rest, "omp", strlen("omp"))) return true;
    return false;
}

/* These two keep the times of a long region up to date, for a process that is inspected or killed. */
static void on_signal(struct thread *thread, void *state, const siginfo_t *info) {
    (void)info;
    member_settle(thread, state);
}

static void on_exec(struct thread *thread, void *state, bool starting) {
    if (starting) member_settle(thread, state);
}

/* A forked child has none of its parent's contexts. */
static void start_thread(struct thread *thread, void *state) {
    (void)state;
    thread->unwinder.stand_in = thread->unwinder.recall.graft = 0;
}

/* OpenMP is noticed without being asked for. */
static bool configure(char **environment) {
    llvm_configure(environment);
    return true;
}

static void on_library(const struct library *library);

SOURCE(source) = {
    .state_bytes = sizeof(struct member),
    .configure = configure,
    .start_thread = start_thread,
    .stop_thread = member_stop,
    .settle_thread = member_settle,
    .on_exec = on_exec,
    .on_library = on_library,
};

static void on_library(const struct library *library) {
    rebinding_count = 0;
    llvm_look_for_tool(library);
    /* Both families have this one, and it is never wrapped. */
    void *code = library_symbol(library, "GOMP_critical_start");
    struct module *module = code && is_named_like_a_runtime(library) ? module_at((uintptr_t)code, &(bool){0}) : NULL;
    if (module && regions_init()) {
        module->shown_as = &runtime_label;
        STORE(source.on_signal, on_signal); /* only now, so that other programs' samples do not pay for it */
        if (library_symbol(library, "__kmpc_fork_call"))
            llvm_attach(library);
        else
            gnu_attach(library);
    }
    if (rebinding_count) libraries_rebind(rebindings, rebinding_count);
}

struct member *member_of(struct thread *thread) {
    return source_state(&source, thread);
}
