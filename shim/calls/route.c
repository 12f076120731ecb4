#include "calls/route.h"

enum { FARTHEST_READ = 1 << 20, NO_CHECKS = MOST_CHECKS + 1 };

struct climb {
    const struct calls *self;
    const struct arrival *arrival;
    struct route *route;
    uintptr_t pc, sp, fp;
};

/* Off the thread's own stack, only what lies between the entry and a visit close above it is known to be there. */
static bool read_word(const struct climb *climb, uintptr_t address, uintptr_t *word) {
    const struct stack *stack = &climb->self->thread->unwinder.walk.stack;
    uintptr_t sp = climb->arrival->sp, outer = climb->route->outer->cfa;
    uintptr_t end = stack_holds(stack, sp) ? stack->high : outer - sp < FARTHEST_READ ? outer : sp;
    if (address < sp || address > end - sizeof *word) return false;
    *word = stack_word(address);
    return true;
}

/* Moves to the caller's frame, and returns where its return address was; or 0. */
static uintptr_t step(struct climb *climb, struct rule rule) {
    enum rule_kind kind = rule_kind(rule);
    uintptr_t cfa = rule_cfa(rule, kind == RULE_FROM_SP ? climb->sp : climb->fp), fp_at = 0;
    if (kind == RULE_REALIGNED) {
        if (!read_word(climb, cfa, &cfa)) return 0;
        fp_at = climb->fp;
    }
    if (kind > RULE_REALIGNED || cfa <= climb->sp) return 0;
    if (!climb->route->cfa) climb->route->cfa = cfa;
    if (rule_fp_offset(rule)) fp_at = cfa + rule_fp_offset(rule);
    uintptr_t return_at = cfa + rule_return_offset(rule), word;
    if (!read_word(climb, return_at, &word) || (fp_at && !read_word(climb, fp_at, &climb->fp))) return 0;
    climb->pc = machine_strip_return(word);
    climb->sp = cfa;
    return return_at;
}

/* The entry has the frame of open visits. Either it is inlined in them, or the frame is a new one in the same place. */
static struct activation *without_repeats(const struct climb *climb, bool is_host) {
    struct activation *kept = climb->route->outer, *first = kept;
    for (struct activation *one = kept; one->cfa == climb->route->cfa; first = one--)
        if (one->pc == climb->arrival->pc) kept = one - 1;
    return is_host && first->function != climb->arrival->function ? first - 1 : kept;
}

static bool is_in_frame(const struct activation *one, const struct climb *climb) {
    return one->cfa == climb->sp && machine_strip_return(one->call_site) == climb->pc;
}

/* Whether the frame that has just been passed is that of an open visit. Any others that claim it are over. */
static bool meets_visit(const struct climb *climb, uintptr_t frame_start, struct rule rule) {
    struct route *route = climb->route;
    if (climb->sp == route->cfa && is_in_frame(route->outer, climb)) {
        uintptr_t host = climb->arrival->pc - 1 - (rule.code - rule_function(rule));
        route->outer = without_repeats(climb, host == climb->arrival->function);
    }
    for (; route->outer->cfa > frame_start && route->outer->cfa <= climb->sp; route->outer--)
        if (is_in_frame(route->outer, climb)) return true;
    return false;
}

static void add_check(struct route *route, uintptr_t offset, uintptr_t word) {
    if (route->check_count < MOST_CHECKS && offset < FARTHEST_READ)
        route->checks[route->check_count++] = (struct stack_check){(uint32_t)offset, (uint32_t)word};
    else
        route->check_count = NO_CHECKS;
}

static enum route_kind follow(struct climb *climb, bool may_learn) {
    struct route *route = climb->route;
    bool folds = climb->self->thread->unwinder.fold_recursion, list_is_fresh = false;
    uint32_t generation = LOAD(modules_generation);
    frame callee = 0;
    for (int steps = 0; steps < HS_DEEPEST_VISIT; steps++) {
        struct rule rule;
        if (!rule_cache_find(rule_key(climb->pc, false), generation, &rule)) {
            if (!may_learn) return ROUTE_NOT_CACHED;
            if (!rule_at(climb->pc, false, &list_is_fresh, &rule)) return ROUTE_UNKNOWN;
        }
        if (!folds || rule_function(rule) != callee) route->hash = hash_mix(route->hash, climb->pc);
        callee = rule_function(rule);
        if (rule_kind(rule) == RULE_ROOT) return ROUTE_FROM_TOP;
        uintptr_t frame_start = climb->sp, return_at = step(climb, rule);
        if (!return_at) return ROUTE_UNKNOWN;
        if (meets_visit(climb, frame_start, rule)) return ROUTE_WHOLE;
        /* The first return address is the call site, which the hook is told. */
        if (steps) add_check(route, return_at - climb->arrival->sp, stack_word(return_at));
    }
    return ROUTE_FROM_TOP;
}

void route_find(const struct calls *self, const struct arrival *arrival, bool may_learn, struct route *route) {
    route->hash = hash_mix(0, arrival->function);
    route->cfa = route->check_count = 0;
    route->outer = self->top;
    while (route->outer > self->open && frame_is_gone(self, route->outer->cfa, arrival->sp)) route->outer--;
    struct climb climb = {self, arrival, route, arrival->pc, arrival->sp, arrival->fp};
    route->kind = follow(&climb, may_learn);
    if (route->kind == ROUTE_UNKNOWN && !route->cfa) {
        /* The function has no unwind tables. Its call path would be a guess anyway, so the first guess stands. */
        route->cfa = arrival->sp + 1;
        if (route->outer->cfa == route->cfa) route->outer = without_repeats(&climb, false);
        route->hash = hash_mix(route->hash, arrival->call_site);
        route->kind = ROUTE_WHOLE;
    }
    if (route->kind == ROUTE_UNKNOWN || (route->kind == ROUTE_FROM_TOP && route->outer > self->open))
        route->check_count = NO_CHECKS;
}
