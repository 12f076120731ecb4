#include "memory/attach.h"

#include "core/definitions.h"
#include "memory/heap.h"
#include "memory/owners.h"

#pragma weak hpcscope_heap_wrappers

enum { MOST_FUNCTIONS = 32 };

static bool has_met_wrappers, has_noted;
static struct library allocator, cxx_runtime;

static void wrap(const struct library *library, const struct heap_function *function) {
    struct rebinding rebindings[MOST_FUNCTIONS];
    size_t count = 0;
    for (; function->name && count < MOST_FUNCTIONS; function++) {
        void *real = library_symbol(library, function->name);
        if (!real || real == function->wrapper) continue;
        STORE(*function->real, real);
        if (library_redefine(library, function->name, function->wrapper))
            rebindings[count++] = (struct rebinding){real, function->wrapper};
    }
    if (count) libraries_rebind(rebindings, count);
}

/* Libraries come in the order in which the loader searches them. */
static void meet_malloc(const struct library *library) {
    if (library_symbol(library, "hpcscope_heap_wrappers")) {
        has_met_wrappers = true;
    } else if (has_met_wrappers) {
        allocator = *library;
        wrap(library, hpcscope_heap_wrappers.of_allocator);
    } else if (!has_noted) {
        has_noted = true;
        add_note("the program has its own malloc, which MEMLEAK cannot see; link the allocator as a shared library", 0);
    }
}

void heap_attach(const struct library *library, bool is_exact) {
    if (!allocator.dynamic && library_symbol(library, "malloc")) meet_malloc(library);
    owners_learn(library, library->dynamic == allocator.dynamic);

    /* Its operators are seen through malloc, but they round some sizes up, which matters only to exact sums. */
    if (!is_exact || library->dynamic == allocator.dynamic || !*library->soname) return;
    bool is_taken = cxx_runtime.dynamic && cxx_runtime.dynamic != library->dynamic && library_is_loaded(&cxx_runtime);
    if (is_taken || !library_symbol(library, "__cxa_get_globals") || !library_symbol(library, "_ZSt15get_new_handlerv"))
        return;
    cxx_runtime = *library;
    wrap(library, hpcscope_heap_wrappers.of_cxx_runtime);
}
