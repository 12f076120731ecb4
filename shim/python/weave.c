#include "python/weave.h"

#include <string.h>

#include "python/interpreter.h"

static struct label runtime_label = {.name = "<python runtime>"};
static struct label unknown_label = {.name = "<unknown Python frames>"};

static bool is_interpreters(frame code) { return frame_module_number(code) == LOAD(python.module); }

bool path_has_interpreter(const struct unwinder *unwinder) {
    for (size_t i = 0; i < unwinder->count; i++)
        if (is_interpreters(unwinder->frames[i])) return true;
    return false;
}

struct weaving {
    struct unwinder *unwinder;
    const struct python_frame *next, *end;
};

/* Recursion is folded as in native code. */
static void add_next(struct weaving *weaving) {
    struct unwinder *unwinder = weaving->unwinder;
    frame code = weaving->next++->code;
    bool repeats = unwinder->count && frame_origin(unwinder->frames[unwinder->count - 1]) == frame_origin(code);
    if (!repeats || !unwinder->fold_recursion) unwind_add_frame(unwinder, code);
}

static bool next_is_marked_in(const struct weaving *weaving, uintptr_t low, uintptr_t high) {
    return weaving->next < weaving->end && weaving->next->mark >= low && weaving->next->mark < high;
}

/* Adds the frames whose native ones were not found, or stands in for having none. */
static void add_rest(struct weaving *weaving, const struct python_stack *stack) {
    struct unwinder *unwinder = weaving->unwinder;
    while (weaving->next < weaving->end) add_next(weaving);
    if (!stack)
        unwind_add_frame(unwinder, frame_of_label(&unknown_label));
    else if (stack->is_cut)
        unwind_add_frame(unwinder, unwind_cut_frame());
    else if (!stack->count && python.is_whole_module)
        unwind_add_frame(unwinder, frame_of_label(&runtime_label));
}

/* The outermost native frame always stays. */
void weave(struct unwinder *unwinder, const struct python_stack *stack) {
    frame native[MOST_FRAMES];
    uintptr_t sp[MOST_FRAMES];
    size_t count = unwinder->count, root = count - 1, outermost = SIZE_MAX;
    memcpy(native, unwinder->frames, count * sizeof *native);
    memcpy(sp, unwinder->stack_pointers, count * sizeof *sp);
    struct weaving weaving = {unwinder, stack ? stack->frames : NULL, stack ? stack->frames + stack->count : NULL};
    for (size_t i = 0; i < root; i++)
        if (is_interpreters(native[i])) outermost = i;
    if (unwind_is_partial(unwinder) && weaving.next < weaving.end) outermost = root;

    unwinder->count = 0;
    for (size_t i = 0; i < root; i++) {
        if (native[i] == unwind_cut_frame())
            while (next_is_marked_in(&weaving, 1, sp[i + 1])) weaving.next++;
        bool runs_python = is_interpreters(native[i]) && next_is_marked_in(&weaving, sp[i], sp[i + 1]);
        while (runs_python && next_is_marked_in(&weaving, sp[i], sp[i + 1])) add_next(&weaving);
        if (!runs_python && !(python.is_whole_module && is_interpreters(native[i])))
            unwind_add_frame(unwinder, native[i]);
        if (i == outermost) add_rest(&weaving, stack);
    }
    if (outermost == root) add_rest(&weaving, stack);
    unwind_add_frame(unwinder, native[root]);
    unwind_trim(unwinder);
}
