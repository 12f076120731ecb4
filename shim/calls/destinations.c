#include "calls/destinations.h"

/* runtime/calls.py turns this into CALLS and CALLS:TIME. */
static struct metric visits_metric = {.name = "calls/visits", .description = ""};
/* Its child is the function that the compiler says was entered. pyprof drops both if the debug information agrees. */
static struct label entry_label = {.name = "<entry>"};

static struct known_route *slot_of(const struct calls *self, uint64_t key) {
    for (size_t index = key >> 32;; index++) {
        struct known_route *slot = &self->routes.slots[index & (self->routes.count - 1)];
        if (slot->key == key || !slot->key) return slot;
    }
}

void destinations_forget(struct calls *self) {
    if (self->routes.slots) SYS(munmap, self->routes.slots, self->routes.count * sizeof *self->routes.slots);
    self->routes = (__typeof__(self->routes)){.generation = LOAD(modules_generation)};
}

static bool make_room(struct calls *self) {
    if (self->routes.used < self->routes.count / 2) return true;
    struct known_route *old = self->routes.slots;
    size_t old_count = self->routes.count, count = max_u64(2 * old_count, 256);
    struct known_route *slots = sys_allocate(count * sizeof *slots);
    if (!slots) return false;
    self->routes.slots = slots;
    self->routes.count = count;
    for (size_t index = 0; index < old_count; index++)
        if (old[index].key) *slot_of(self, old[index].key) = old[index];
    if (old) SYS(munmap, old, old_count * sizeof *old);
    return true;
}

static bool is_cut(const struct calls *self, const struct route *route) {
    return route->outer->destination.is_deepest || self->routes.used >= HS_MOST_VISIT_ROUTES;
}

/* <cut> hangs from the outermost visit. */
static uint32_t above_cut(const struct calls *self, const struct route *route) {
    return route->outer > self->open ? self->open[1].destination.context : 0;
}

static uint64_t cut_key(const struct calls *self, const struct arrival *arrival, const struct route *route) {
    return hash_mix(hash_mix(hash_mix(1, above_cut(self, route)), arrival->pc), arrival->function) | 1;
}

static uint64_t route_key(const struct calls *self, const struct route *route) {
    uint32_t outer = route->kind == ROUTE_WHOLE ? route->outer->destination.context : 0;
    return hash_mix(hash_mix(route->hash, outer), destinations_variant(self->thread)) | 1;
}

const struct destination *destination_known(struct calls *self, const struct arrival *arrival,
                                            const struct route *route) {
    if (!self->routes.used || self->routes.generation != LOAD(modules_generation)) return NULL;
    const struct known_route *slot = route->kind == ROUTE_UNKNOWN ? NULL : slot_of(self, route_key(self, route));
    if ((!slot || !slot->key) && is_cut(self, route)) slot = slot_of(self, cut_key(self, arrival, route));
    return slot && slot->key ? &slot->destination : NULL;
}

static struct rule rule_of(uintptr_t pc, bool interrupted) {
    struct rule rule = {0};
    rule_at(pc, interrupted, &(bool){false}, &rule);
    return rule;
}

static uint32_t child(struct calls *self, uint32_t parent, frame code) {
    return parent && code ? tree_child(&self->thread->tree, parent, code) : parent;
}

/* `context` is that of the hook's call, which is in another function if this one was inlined. */
static struct destination at_entry(struct calls *self, uint32_t context, uintptr_t pc, uintptr_t function) {
    struct tree *tree = &self->thread->tree;
    frame entered = rule_of(function, true).code;
    if (frame_module_number(entered) && entered != rule_function(rule_of(pc, false)))
        context = child(self, child(self, context, frame_of_label(&entry_label)), entered);
    if (!context || !tree_add(tree, context, &visits_metric, 0, 0))
        return (struct destination){.account = &self->no_account};
    return (struct destination){tree_slot(tree, context, (uintptr_t)&visits_metric)->record, context, false};
}

struct destination destination_unwound(struct calls *self, const struct arrival *arrival,
                                       const struct registers *here) {
    struct thread *thread = self->thread;
    struct unwinder *unwinder = &thread->unwinder;
    /* A thread that waits for its OpenMP team has one context for everything. */
    uint32_t stand_in = unwinder->stand_in;
    unwinder->stand_in = 0;
    if (LOAD(paths_are_amended)) unwinder->recall.variant = path_variant(thread);
    uint32_t context = path_of_call(thread, here, (const void *)arrival->pc);
    unwinder->stand_in = stand_in;
    struct destination destination = at_entry(self, context, arrival->pc, arrival->function);
    destination.is_deepest = unwinder->count >= HS_DEEPEST_VISIT || !destination.context;
    return destination;
}

static struct destination under_cut(struct calls *self, const struct arrival *arrival, const struct route *route) {
    static bool has_noted;
    if (self->routes.used >= HS_MOST_VISIT_ROUTES && !__atomic_exchange_n(&has_noted, true, __ATOMIC_RELAXED))
        add_note("a thread had too many call paths for CALLS, so the later ones are under <cut>; try --filter", 0);
    uint32_t cut = tree_child(&self->thread->tree, above_cut(self, route), unwind_cut_frame());
    uint32_t context = child(self, cut, rule_of(arrival->pc, false).code);
    struct destination destination = at_entry(self, context, arrival->pc, arrival->function);
    destination.is_deepest = true;
    return destination;
}

struct destination destination_learn(struct calls *self, const struct arrival *arrival, const struct route *route,
                                     const struct registers *here) {
    if (self->routes.generation != LOAD(modules_generation)) destinations_forget(self);
    const struct destination *known = destination_known(self, arrival, route);
    if (known) return *known;
    bool cut = is_cut(self, route);
    struct known_route found = {
        cut ? cut_key(self, arrival, route) : route_key(self, route),
        cut ? under_cut(self, arrival, route) : destination_unwound(self, arrival, here),
    };
    if ((cut || route->kind != ROUTE_UNKNOWN) && make_room(self)) {
        *slot_of(self, found.key) = found;
        self->routes.used++;
    }
    return found.destination;
}

void destinations_inherit(struct calls *self) {
    struct thread *thread = self->thread;
    struct unwinder *unwinder = &thread->unwinder;
    struct registers here;
    machine_registers_here(&here);
    unwind_call(unwinder, &here, NULL);
    bool has_path = !unwinder->known_context && tree_path(&thread->tree, unwinder);
    size_t index = 0; /* of the frame that holds the visit */
    for (struct activation *one = self->top; one > self->open; one--) {
        while (index + 1 < unwinder->count && unwinder->stack_pointers[index + 1] < one->cfa) index++;
        size_t callers = has_path ? unwinder->count - 1 - index : 0;
        uint32_t caller = callers ? thread->tree.path[callers - 1].context : 0;
        bool is_deepest = one->destination.is_deepest;
        one->destination = at_entry(self, child(self, caller, rule_of(one->pc, false).code), one->pc, one->function);
        one->destination.is_deepest = is_deepest;
    }
}
