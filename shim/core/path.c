#include "core/path.h"

#include "core/source.h"

bool paths_are_amended;

uint64_t path_variant(struct thread *thread) {
    uint64_t variant = 0;
    FOR_SOURCES_WITH(path_variant, source)
    variant = hash_mix(variant, source->path_variant(thread, source_state(source, thread)));
    return variant;
}

static uint32_t amended_context(struct thread *thread) {
    struct unwinder *unwinder = &thread->unwinder;
    if (LOAD(paths_are_amended) && !unwinder->known_context) {
        FOR_SOURCES_WITH(amend_path, source) source->amend_path(thread, source_state(source, thread));
        if (unwinder->memorable_count) unwinder->memorable_count = unwinder->count;
    }
    return tree_path(&thread->tree, unwinder);
}

uint32_t path_of_call(struct thread *thread, const struct registers *here, const void *call_site) {
    unwind_call(&thread->unwinder, here, call_site);
    return amended_context(thread);
}

uint32_t path_of_interruption(struct thread *thread, const ucontext_t *registers) {
    bool is_amended = LOAD(paths_are_amended);
    unwind_interrupted(&thread->unwinder, registers, !is_amended);
    return is_amended ? amended_context(thread) : tree_path(&thread->tree, &thread->unwinder);
}
