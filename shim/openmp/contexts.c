#include "openmp/contexts.h"

/* As in core/call.c, what adds a context runs on the shim's stack with signals blocked. */
struct errand {
    struct thread *thread;
    const void *address;
    frame code;
    uint32_t context;
};

static void child_errand(void *argument) {
    struct errand *errand = argument;
    errand->context = tree_child(&errand->thread->tree, errand->context, errand->code);
}

uint32_t child_context(struct thread *thread, uint32_t parent, frame code) {
    uint32_t context = parent ? tree_find_child(&thread->tree, parent, code) : 0;
    if (context || !parent) return context;
    struct errand errand = {.thread = thread, .code = code, .context = parent};
    signal_stack_run(&thread->signal_stack, child_errand, &errand);
    return errand.context;
}

static void frame_errand(void *argument) {
    struct errand *errand = argument;
    struct rule rule = {0};
    rule_at((uintptr_t)errand->address, true, &(bool){false}, &rule);
    errand->code = rule.code;
}

uint32_t body_context(struct thread *thread, uint32_t site, const void *body) {
    struct errand errand = {.thread = thread, .address = body};
    struct rule rule;
    if (rule_cache_find(rule_key((uintptr_t)body, true), LOAD(modules_generation), &rule))
        errand.code = rule.code;
    else if (body)
        signal_stack_run(&thread->signal_stack, frame_errand, &errand);
    return frame_module_number(errand.code) ? child_context(thread, site, errand.code) : site;
}

static void root_errand(void *argument) {
    const struct errand *errand = argument;
    unwind_learn_root(&errand->thread->unwinder, errand->address);
}

void graft_thread(struct thread *thread, uint32_t site) {
    if (!thread->unwinder.root) {
        struct registers here;
        machine_registers_here(&here);
        signal_stack_run(&thread->signal_stack, root_errand, &(struct errand){.thread = thread, .address = &here});
    }
    thread->unwinder.recall.graft = site;
}
