#include "regions/visits.h"

#include "core/call_steps.h"
#include "core/settings.h"

/* The reader turns these into metrics and warnings. The first two count visits, and total their time. */
static struct metric open_metric = {.name = "regions/open", .description = ""};
static struct metric ended_metric = {.name = "regions/ended", .description = ""};
static struct metric mistake_metrics[] = {
    [ENDED_UNOPENED] = {.name = "regions/unopened", .description = ""},
    [ENDED_OUT_OF_ORDER] = {.name = "regions/out of order", .description = ""},
    [TOO_DEEP] = {.name = "regions/too deep", .description = ""},
};

/* As in core/call.c, what adds to the tree runs on the shim's stack with signals blocked. */
struct errand {
    struct thread *thread;
    struct metric *metric;
    struct spot spot;
    struct label *name;
    struct visits *self;
    size_t index;
    const struct registers *registers;
    const void *call_site;
};

static struct hs_value *known_account(const struct thread *thread, uint32_t context, struct metric *metric) {
    return tree_slot(&thread->tree, context, (uintptr_t)metric)->record;
}

static void account_errand(void *argument) {
    struct errand *errand = argument;
    struct tree *tree = &errand->thread->tree;
    struct spot *spot = &errand->spot;
    if (errand->name) spot->context = tree_child(tree, 0, frame_of_label(errand->name));
    if (spot->context && tree_add(tree, spot->context, errand->metric, 0, 0))
        spot->account = known_account(errand->thread, spot->context, errand->metric);
}

/* At a context, or at a name of its own at the top of the tree. NULL if there is no room. */
static struct hs_value *account_at(struct thread *thread, struct metric *metric, uint32_t context, struct label *name) {
    if (name) context = tree_find_child(&thread->tree, 0, frame_of_label(name));
    struct hs_value *account = known_account(thread, context, metric);
    if (account) return account;
    struct errand errand = {.thread = thread, .metric = metric, .spot.context = context, .name = name};
    if (thread == current_thread)
        signal_stack_run(&thread->signal_stack, account_errand, &errand);
    else
        account_errand(&errand);
    return errand.spot.account;
}

static inline void add(struct hs_value *account, uint64_t amount, uint64_t count) {
    if (!account) return;
    account->total += amount;
    account->count += count;
}

void visits_note(struct thread *thread, enum mistake mistake, struct label *name) {
    add(account_at(thread, &mistake_metrics[mistake], 0, name), 0, 1);
}

static inline uint64_t spot_key(uint32_t context, size_t index, const struct metric *metric) {
    return (uint64_t)context << 32 | index << 1 | (metric == &open_metric);
}

/* The entry that has the key, else a free one, else one to give up. */
static inline struct spot *home_of(struct visits *self, uint64_t key) {
    struct spot *first = &self->spots[(hash_mix(hash_mix(0, key), 0) >> 32) % KNOWN_SPOTS];
    for (struct spot *spot = first; spot < first + SPOT_PROBES; spot++)
        if (spot->key == key || !spot->key) return spot;
    return first;
}

static void spot_errand(void *argument) {
    struct errand *errand = argument;
    struct thread *thread = errand->thread;
    struct visits *self = errand->self;
    /* A thread that waits for its OpenMP team has one context for everything, which has no room for a region. */
    uint32_t stand_in = thread->unwinder.stand_in;
    thread->unwinder.stand_in = 0;
    uint32_t context = path_of_call(thread, errand->registers, errand->call_site);
    thread->unwinder.stand_in = stand_in;
    errand->spot.opening = self->opening;
    if (!context) return;
    errand->spot.key = spot_key(context, errand->index, errand->metric);
    errand->spot.context = thread->tree.path[self->levels[errand->index].place].context;
    account_errand(errand);
    *home_of(self, errand->spot.key) = errand->spot;
}

__attribute__((noinline)) static struct spot find_spot(struct errand errand) {
    signal_stack_run(&errand.thread->signal_stack, spot_errand, &errand);
    errand.thread->record->dropped_samples += !errand.spot.account;
    return errand.spot;
}

static inline __attribute__((always_inline)) struct spot
spot_here(struct thread *thread, struct visits *self, size_t index, struct metric *metric, const void *call_site) {
    struct registers here;
    machine_registers_here(&here);
    uint32_t context = path_recall(thread, &here, call_site);
    uint64_t key = spot_key(context, index, metric);
    const struct spot *known = home_of(self, key);
    if (context && known->key == key) return *known;
    return find_spot((struct errand){thread, metric, {0}, NULL, self, index, &here, call_site});
}

static inline uint64_t variant_with(uint64_t variant, const struct level *level) {
    return hash_mix(hash_mix(variant, (uintptr_t)level->name), (uintptr_t)level->opening);
}

static inline void charge_until(struct visits *self, uint64_t measured) {
    if (measured <= self->measured_ns) return;
    if (self->depth) {
        struct visit *innermost = &self->open[self->depth - 1];
        innermost->own_ns += measured - self->measured_ns;
        add(innermost->account, measured - self->measured_ns, 0);
    }
    self->measured_ns = measured;
}

static inline void trace(struct thread *thread, struct visits *self, struct hs_region_event event) {
    if (settings.trace && event.context) THREAD_TRACE(thread, &self->events, HS_BLOCK_REGION_EVENTS, event);
}

void visit_begin(struct thread *thread, struct visits *self, struct label *name, struct visit visit,
                 const void *call_site) {
    visit.start_ns = quick_ns(&self->clock);
    visit.began_measured = is_measuring(visit.start_ns);
    charge_until(self, measured_ns(visit.start_ns));
    visit.start_measured_ns = self->measured_ns;
    visit.outer_variant = self->variant;

    size_t index = self->depth;
    struct level *level = &self->levels[index];
    *level = (struct level){.name = name};
    self->open[index] = visit;
    STORE(self->depth, index + 1);
    self->variant = variant_with(visit.outer_variant, level);
    struct spot spot = spot_here(thread, self, index, &open_metric, call_site);
    level->opening = spot.opening;
    self->variant = variant_with(visit.outer_variant, level);
    self->open[index].context = spot.context;
    self->open[index].account = spot.account;
    add(spot.account, 0, 1);
    if (visit.began_measured) trace(thread, self, (struct hs_region_event){visit.start_ns, 0, spot.context});
}

/* What the visit has had so far stays where it was opened, under the regions that were open then. */
static void leave_time_behind(struct thread *thread, struct visit *visit) {
    add(visit->account, -visit->own_ns, 0);
    add(account_at(thread, &ended_metric, visit->context, NULL), visit->own_ns, 0);
    visit->own_ns = 0;
}

static inline void close_at(struct thread *thread, struct visits *self, size_t index, struct spot spot,
                            uint64_t end_ns) {
    const struct visit *visit = &self->open[index];
    bool counts = visit->began_measured || self->measured_ns > visit->start_measured_ns;
    add(visit->account, -visit->own_ns, -1);
    add(spot.account, visit->own_ns, counts);
    end_ns = max_u64(end_ns, visit->start_ns + 1);
    if (counts) trace(thread, self, (struct hs_region_event){end_ns, end_ns - visit->start_ns, spot.context});
    if (visit->range) range_release(visit->range);
    self->variant = visit->outer_variant;
    for (; index + 1 < self->depth; index++) {
        leave_time_behind(thread, &self->open[index + 1]);
        self->open[index] = self->open[index + 1];
        self->levels[index] = self->levels[index + 1];
        self->open[index].outer_variant = self->variant;
        self->variant = variant_with(self->variant, &self->levels[index]);
    }
    STORE(self->depth, index);
}

void visit_end(struct thread *thread, struct visits *self, size_t index, const void *call_site) {
    struct spot spot = spot_here(thread, self, index, &ended_metric, call_site);
    uint64_t now = quick_ns(&self->clock);
    charge_until(self, measured_ns(now));
    close_at(thread, self, index, spot, now);
}

static void close_where_opened(struct thread *thread, struct visits *self, size_t index, uint64_t end_ns) {
    uint32_t context = self->open[index].context;
    struct spot spot = {.context = context, .account = account_at(thread, &ended_metric, context, NULL)};
    close_at(thread, self, index, spot, end_ns);
}

void visits_end_stopped(struct thread *thread, struct visits *self) {
    while (self->has_ranges) {
        size_t first = 0;
        uint64_t first_ns = UINT64_MAX;
        self->has_ranges = false;
        for (size_t index = 0; index < self->depth; index++) {
            const struct range *range = self->open[index].range;
            uint64_t end_ns = range ? LOAD(range->end_ns) : 0;
            self->has_ranges |= range != NULL;
            if (end_ns && end_ns < first_ns) first = index, first_ns = end_ns;
        }
        if (first_ns == UINT64_MAX) return;
        charge_until(self, self->open[first].range->end_measured_ns);
        close_where_opened(thread, self, first, first_ns);
    }
}

void visits_settle(struct thread *thread, struct visits *self) {
    visits_end_stopped(thread, self);
    if (self->depth) charge_until(self, measured_ns(now_ns()));
}

/* Its ranges may yet be stopped by others, so they are no mistakes. */
void visits_stop(struct thread *thread, struct visits *self) {
    for (size_t index = self->depth; index--;)
        if (self->open[index].range) close_where_opened(thread, self, index, now_ns());
    stream_close(&self->events.stream);
}
