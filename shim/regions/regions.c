/* Regions as a source of events, and the calls behind hpcscope.h. */
#include "regions/regions.h"

#include <string.h>

#include "core/call_steps.h"
#include "core/process.h"
#include "core/source.h"
#include "regions/visits.h"

/* Made at a thread's first region. The source's state points to it too, but that does not last across a fork. */
static THREAD_LOCAL struct visits *own_visits;

/* Ranges that had no room, or whose threads have ended. Each excuses one stop that finds nothing. */
static int64_t unfollowed_ranges;

static struct visits *visits_in(void *state) { return *(struct visits **)state; }

static uint64_t variant_of(struct thread *thread, void *state) {
    (void)thread;
    return visits_in(state) ? visits_in(state)->variant : 0;
}

static void amend_path(struct thread *thread, void *state) {
    struct visits *self = visits_in(state);
    if (!self || !self->depth) return;
    if (!self->levels[self->depth - 1].opening) self->opening = opening_of(&thread->unwinder);
    levels_insert(&thread->unwinder, self->levels, self->depth);
}

static void settle_thread(struct thread *thread, void *state) {
    if (visits_in(state)) visits_settle(thread, visits_in(state));
}

/* Keeps the time of a long visit up to date, for a process that is inspected or killed. */
static void before_signal(struct thread *thread, void *state, const siginfo_t *info) {
    (void)info;
    settle_thread(thread, state);
}

static void on_exec(struct thread *thread, void *state, bool starting) {
    if (starting) settle_thread(thread, state);
}

static size_t range_count(const struct visits *self) {
    size_t count = 0;
    for (size_t index = 0; index < self->depth; index++) count += self->open[index].range != NULL;
    return count;
}

/* A forked child is in no region, but may end those of its parent. */
static void start_thread(struct thread *thread, void *state) {
    (void)thread;
    struct visits *self = own_visits;
    if (!self) return;
    size_t inherited = self->inherited + self->unrecorded + self->depth - range_count(self);
    memset(self, 0, sizeof *self);
    self->inherited = inherited;
    *(struct visits **)state = self;
}

static void stop_thread(struct thread *thread, void *state) {
    struct visits *self = visits_in(state);
    if (!self) return;
    FETCH_ADD(unfollowed_ranges, range_count(self));
    visits_stop(thread, self);
    own_visits = *(struct visits **)state = NULL;
    SYS(munmap, self, sizeof *self);
}

/* Regions are noticed without being asked for. */
static bool configure(char **environment) {
    (void)environment;
    return true;
}

SOURCE(source) = {
    .state_bytes = sizeof(struct visits *),
    .configure = configure,
    .start_thread = start_thread,
    .stop_thread = stop_thread,
    .settle_thread = settle_thread,
    .on_exec = on_exec,
    .on_library = roctx_attach,
};

/* Only now, so that programs without regions do not pay for the hooks. */
__attribute__((noinline)) static bool first_use(struct thread *thread) {
    own_visits = *(struct visits **)source_state(&source, thread) = sys_allocate(sizeof *own_visits);
    STORE(source.before_signal, before_signal);
    STORE(source.amend_path, amend_path);
    STORE(source.path_variant, variant_of);
    STORE(paths_are_amended, true);
    return own_visits;
}

/* The thread, or NULL if it is not measured or the shim is at work on it. */
static inline struct thread *claim(struct call *holder) {
    struct thread *thread = holder->thread = current_thread;
    if (!thread || !process_has_file()) return NULL;
    holder->seal = call_seal(holder);
    if (LOAD(thread->claim)) call_interrupt(holder);
    if (!thread_claim_for(thread, (uintptr_t)holder)) return NULL;
    if (!own_visits && !first_use(thread)) {
        thread_unclaim(thread);
        return NULL;
    }
    if (own_visits->has_ranges) visits_end_stopped(thread, own_visits);
    return thread;
}

static int members_outside(const struct visits *self, const void *family, size_t index) {
    size_t count = self->unrecorded;
    while (index--) count += self->open[index].family == family;
    return (int)count;
}

int region_push(const void *family, struct label *name, const void *call_site) {
    struct call holder;
    struct thread *thread = claim(&holder);
    if (!thread) return REGIONS_NOT_TRACKED;
    struct visits *self = own_visits;
    int outside = members_outside(self, family, self->depth);
    if (self->unrecorded || self->depth == HS_MOST_OPEN_REGIONS) {
        self->unrecorded++;
        visits_note(thread, TOO_DEEP, name);
    } else {
        visit_begin(thread, self, name, (struct visit){.family = family}, call_site);
    }
    thread_unclaim(thread);
    return outside;
}

static inline int pop(struct thread *thread, const void *family, struct label *name, const void *call_site) {
    struct visits *self = own_visits;
    if (self->unrecorded) {
        self->unrecorded--;
        return members_outside(self, family, self->depth);
    }
    bool is_innermost = true;
    for (size_t index = self->depth; index--;) {
        if (self->open[index].family != family) continue;
        if (!name || self->levels[index].name == name) {
            if (!is_innermost) visits_note(thread, ENDED_OUT_OF_ORDER, name);
            visit_end(thread, self, index, call_site);
            return members_outside(self, family, index);
        }
        is_innermost = false;
    }
    if (self->inherited) return (int)--self->inherited;
    visits_note(thread, ENDED_UNOPENED, name ? name : region_named(NULL));
    return NO_REGION_IS_OPEN;
}

int region_pop(const void *family, struct label *name, const void *call_site) {
    struct call holder;
    struct thread *thread = claim(&holder);
    if (!thread) return REGIONS_NOT_TRACKED;
    int outside = pop(thread, family, name, call_site);
    thread_unclaim(thread);
    return outside;
}

void region_start(uint64_t key, struct label *name, const void *call_site) {
    struct call holder;
    struct thread *thread = claim(&holder);
    struct range *range = thread && own_visits->depth < HS_MOST_OPEN_REGIONS ? range_take(key) : NULL;
    if (range) {
        visit_begin(thread, own_visits, name, (struct visit){.range = range}, call_site);
        own_visits->has_ranges = true;
    } else {
        FETCH_ADD(unfollowed_ranges, 1);
        if (thread) visits_note(thread, TOO_DEEP, name);
    }
    if (thread) thread_unclaim(thread);
}

static bool stop_own(struct thread *thread, uint64_t key, const void *call_site) {
    for (size_t index = own_visits->depth; index--;) {
        const struct range *range = own_visits->open[index].range;
        if (!range || range->key != key) continue;
        visit_end(thread, own_visits, index, call_site);
        return true;
    }
    return false;
}

void region_stop(uint64_t key, const void *call_site) {
    if (!process_has_file()) return;
    struct call holder;
    struct thread *thread = claim(&holder);
    if (!(thread && stop_own(thread, key, call_site)) && !range_stop(key, now_ns()) &&
        FETCH_ADD(unfollowed_ranges, -1) <= 0) {
        FETCH_ADD(unfollowed_ranges, 1);
        if (thread) visits_note(thread, ENDED_UNOPENED, region_named(NULL));
    }
    if (thread) thread_unclaim(thread);
}

/* What hpcscope.h, hpcscope.f90 and regions.py call. */
EXPORT void hpcscope_measurement_region_begin(const char *name);
EXPORT void hpcscope_measurement_region_end(const char *name);

void hpcscope_measurement_region_begin(const char *name) {
    region_push(&source, region_named(name), __builtin_return_address(0));
}

void hpcscope_measurement_region_end(const char *name) {
    region_pop(&source, region_named(name), __builtin_return_address(0));
}
