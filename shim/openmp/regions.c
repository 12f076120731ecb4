#include "openmp/regions.h"

#include "core/pause.h"
#include "core/process.h"
#include "core/settings.h"
#include "openmp/contexts.h"

enum { MOST_REGIONS = 8192, REGIONS_BETWEEN_THREADS = 8, STEPS_BETWEEN_SELF_TIMINGS = 61 };

static struct label idle_label = {.name = "<omp idle>"};
static struct metric time_metric = {
    .name = "OMP:TIME", .description = "wall-clock time of threads inside OpenMP regions", .unit = HS_UNIT_NANOSECONDS};
static struct metric idle_metric = {.name = "OMP:IDLE",
                                    .description = "the part of OMP:TIME that they waited, at barriers or for tasks",
                                    .unit = HS_UNIT_NANOSECONDS};

static struct region *regions;
static uint64_t regions_traced;

bool regions_init(void) { return regions || (regions = sys_allocate(MOST_REGIONS * sizeof *regions)); }

static struct region *take_region(const struct thread *thread, const struct member *self) {
    /* Each thread keeps to a few of its own, and a recursion does not search through all that it holds. */
    bool is_recursion = self->region && self->region->opener == self;
    size_t home = is_recursion ? (size_t)(self->region - regions) : (size_t)thread->index * REGIONS_BETWEEN_THREADS;
    for (size_t probe = 0; probe < MOST_REGIONS; probe++) {
        struct region *region = &regions[(home + probe) % MOST_REGIONS];
        if (!LOAD(region->users) &&
            __atomic_compare_exchange_n(&region->users, &(uint32_t){0}, 1, false, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
            return region;
    }
    return NULL;
}

static void add(struct thread *thread, uint32_t context, struct metric *metric, uint64_t amount, uint64_t count) {
    if ((amount || count) && !(context && tree_add(&thread->tree, context, metric, amount, count)))
        thread->record->dropped_samples += count;
}

static void trace(struct thread *thread, struct member *self, enum hs_openmp_kind kind, uint32_t context) {
    if (!self->region->number || !context || !is_measuring(self->now)) return;
    uint32_t barrier = self->wait.kind == AT_BARRIER ? self->barriers : 0;
    struct hs_openmp_event event = {self->now, kind, self->region->number, barrier, context};
    THREAD_TRACE(thread, &self->events, HS_BLOCK_OPENMP_EVENTS, event);
}

static void charge_until(struct thread *thread, struct member *self, uint64_t now, uint64_t measured) {
    uint64_t amount = max_u64(measured, self->measured_ns) - self->measured_ns;
    self->now = max_u64(self->now, now);
    self->measured_ns += amount;
    if (!self->region) return;
    add(thread, self->region->context, &time_metric, amount, 0);
    if (self->wait.kind) add(thread, self->wait.context, &idle_metric, amount, 0);
}

static void trace_wait_end(struct thread *thread, struct member *self) {
    enum hs_openmp_kind kind = self->wait.kind == FOR_TASKS ? HS_OPENMP_WAIT_EXIT : HS_OPENMP_BARRIER_EXIT;
    if (self->wait.kind) trace(thread, self, kind, self->wait.context);
}

static void leave(struct thread *thread, struct member *self) {
    struct region *region = self->region;
    bool is_opener = region->opener == self;
    trace_wait_end(thread, self);
    trace(thread, self, is_opener ? HS_OPENMP_JOIN : HS_OPENMP_END, region->context);
    self->region = is_opener ? region->outer : NULL;
    if (is_opener) {
        self->barriers = region->outer_barriers;
        region->end_measured_ns = self->measured_ns;
        STORE(region->end_ns, self->now);
    }
    FETCH_ADD(region->users, -1);
}

/* A worker finds out here that its region has ended meanwhile. Its samples still go to that region's <omp idle>. */
static void advance(struct thread *thread, struct member *self, uint64_t now) {
    uint64_t end_ns = self->region ? LOAD(self->region->end_ns) : 0;
    if (end_ns) {
        charge_until(thread, self, end_ns, self->region->end_measured_ns);
        leave(thread, self);
    }
    charge_until(thread, self, now, measured_ns(now));
}

static void set_wait(struct thread *thread, struct member *self, struct wait wait) {
    self->wait = wait;
    thread->unwinder.stand_in = wait.context;
    if (!wait.kind) return;
    self->call.thread = thread;
    self->call.seal = call_seal(&self->call);
    call_begin(&self->call, wait.context, self->now);
}

static inline struct member *this_member(void) { return current_thread ? member_of(current_thread) : NULL; }

/* Safe without the claim, while a sample may make a worker leave its region. */
static inline bool has_opened_region(const struct member *self) {
    const struct region *region = LOAD(self->region);
    return region && region->opener == self;
}

/* Every change of a thread's state is a step. This claims the thread, and returns it with its time accounted for; or
 * NULL. The caller must end the wait that the thread is in. */
static struct thread *begin_step(struct member *self, struct call *claim) {
    enum { ATTEMPTS = 1000 };
    if (!self || !process_has_file()) return NULL;
    struct thread *thread = current_thread;
    uint64_t now = quick_ns(&self->clock);
    if (self->wait.kind) call_end(&self->call, now);
    claim->seal = call_seal(claim);
    /* Another thread may hold it for an instant, at an exec or at the end of the process. */
    for (int attempt = 0; !thread_claim_for(thread, (uintptr_t)claim); attempt++) {
        if (attempt == ATTEMPTS) return NULL;
        SYS(sched_yield);
    }
    advance(thread, self, now);
    return thread;
}

static void end_step(struct thread *thread, struct member *self) {
    enum { LONGEST_USUAL_STEP_NS = 2000 };
    if (++self->steps % STEPS_BETWEEN_SELF_TIMINGS == 0) {
        uint64_t began_ns = self->clock.last_ns, spent_ns = quick_ns(&self->clock) - began_ns;
        thread->record->overhead_ns += min_u64(spent_ns, LONGEST_USUAL_STEP_NS) * STEPS_BETWEEN_SELF_TIMINGS;
    }
    thread_unclaim(thread);
}

static void become_member(struct thread *thread, struct member *self, struct region *region, enum hs_openmp_kind kind) {
    self->region = region;
    self->barriers = 0;
    add(thread, region->context, &time_metric, 0, is_measuring(self->now));
    trace(thread, self, kind, region->context);
}

struct region *region_open(const void *body, const void *call_site) {
    struct member *self = this_member();
    if (!self) return NULL;
    struct wait outer_wait = wait_suspend();
    struct call claim;
    struct thread *thread = self->unrecorded_regions ? NULL : begin_step(self, &claim);
    struct region *region = thread ? take_region(thread, self) : NULL;
    if (region) {
        region->site = call_context(thread, call_site);
        region->context = body_context(thread, region->site, body);
        region->number = settings.trace ? FETCH_ADD(regions_traced, 1) + 1 : 0;
        region->start_ns = self->now;
        region->end_ns = 0;
        region->opener = self;
        region->outer = self->region;
        region->outer_wait = outer_wait;
        region->outer_barriers = self->barriers;
        become_member(thread, self, region, HS_OPENMP_FORK);
    } else {
        self->unrecorded_regions++;
        current_thread->record->dropped_samples += process_has_file();
    }
    if (thread) end_step(thread, self);
    return region;
}

void region_close(void) {
    struct member *self = this_member();
    if (self && self->unrecorded_regions) {
        self->unrecorded_regions--;
        return;
    }
    /* A child that was forked inside a region is in none. */
    struct call claim;
    struct thread *thread = self && has_opened_region(self) ? begin_step(self, &claim) : NULL;
    if (!thread) return;
    struct wait outer_wait = self->region->outer_wait;
    leave(thread, self);
    set_wait(thread, self, (struct wait){0});
    end_step(thread, self);
    wait_resume(outer_wait);
}

void region_enter(struct region *region) {
    struct member *self = this_member();
    if (!self || self->unrecorded_regions || (region ? region->opener == self : !self->wait.kind)) return;
    struct call claim;
    struct thread *thread = begin_step(self, &claim);
    if (!thread) return;
    if (self->region) leave(thread, self);
    set_wait(thread, self, (struct wait){0});
    graft_thread(thread, region ? region->site : 0);
    if (region) {
        FETCH_ADD(region->users, 1);
        self->now = max_u64(self->now, region->start_ns); /* the threads' quick clocks differ a little */
        become_member(thread, self, region, HS_OPENMP_BEGIN);
    }
    end_step(thread, self);
}

void wait_begin(enum wait_kind kind, const void *call_site) {
    struct member *self = this_member();
    if (!self || !self->region || self->wait.kind || self->unrecorded_regions) return;
    struct call claim;
    struct thread *thread = begin_step(self, &claim);
    if (!thread) return;
    const struct region *region = self->region;
    if (region) {
        /* Waits for tasks come by the million and from stacks that are never the same, so those are not unwound. */
        uint32_t place = kind == AT_BARRIER ? call_context(thread, call_site) : region->site;
        uint32_t context =
            child_context(thread, place == region->site ? region->context : place, frame_of_label(&idle_label));
        self->barriers += kind == AT_BARRIER;
        set_wait(thread, self, (struct wait){kind, context});
        add(thread, context, &idle_metric, 0, is_measuring(self->now));
        trace(thread, self, kind == FOR_TASKS ? HS_OPENMP_WAIT_ENTER : HS_OPENMP_BARRIER_ENTER, context);
    }
    end_step(thread, self);
}

void wait_end(void) {
    struct member *self = this_member();
    if (!self || !self->wait.kind) return;
    if (self->wait.kind == AT_CLOSING_BARRIER && !has_opened_region(self)) return;
    struct call claim;
    struct thread *thread = begin_step(self, &claim);
    if (!thread) return;
    if (self->region) trace_wait_end(thread, self);
    set_wait(thread, self, (struct wait){0});
    end_step(thread, self);
}

struct wait wait_suspend(void) {
    struct member *self = this_member();
    struct call claim;
    struct thread *thread = self && self->wait.kind ? begin_step(self, &claim) : NULL;
    if (!thread) return (struct wait){0};
    struct wait wait = self->wait;
    if (self->region) trace(thread, self, HS_OPENMP_TASK_BEGIN, wait.context);
    set_wait(thread, self, (struct wait){0});
    end_step(thread, self);
    return wait;
}

void wait_resume(struct wait wait) {
    struct member *self = wait.kind ? this_member() : NULL;
    struct call claim;
    struct thread *thread = self && self->region && !self->wait.kind ? begin_step(self, &claim) : NULL;
    if (!thread) return;
    set_wait(thread, self, wait);
    if (self->region) trace(thread, self, HS_OPENMP_TASK_END, wait.context);
    end_step(thread, self);
}

void member_settle(struct thread *thread, void *member) {
    struct member *self = member;
    if (self->region) advance(thread, self, now_ns());
}

void member_stop(struct thread *thread, void *member) {
    struct member *self = member;
    if (self->wait.kind) call_end(&self->call, now_ns());
    while (self->region) {
        leave(thread, self);
        self->wait.kind = NOT_WAITING;
    }
    stream_close(&self->events.stream);
}
