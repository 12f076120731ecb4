/* -e MEMLEAK: sums up the blocks of each call path, at the end, at the peak and over time. */
#include "memory/heap.h"

#include "core/call_steps.h"
#include "core/process.h"
#include "core/settings.h"
#include "core/source.h"
#include "memory/attach.h"
#include "memory/blocks.h"
#include "memory/owners.h"
#include "memory/sampling.h"

#pragma weak hpcscope_heap_wrappers

#define INLINE static inline __attribute__((always_inline))

struct heap_thread {
    struct stream sites;
    struct trace changes;
    uint32_t untimed_blocks;
};

static bool configure(char **environment);
static void start_thread(struct thread *thread, void *state);
static void stop_thread(struct thread *thread, void *state);
static void on_exec(struct thread *thread, void *state, bool starting);
static void on_library(const struct library *library);

SOURCE(heap_source) = {.state_bytes = sizeof(struct heap_thread),
                       .configure = configure,
                       .start_thread = start_thread,
                       .stop_thread = stop_thread,
                       .on_exec = on_exec,
                       .on_library = on_library};

static uint64_t mean_gap; /* 1 in an exact run */
static uint64_t fixed_seed;
static uint32_t account_epoch;
static struct hs_heap_account *account;                         /* NULL unless the heap is being measured */
static struct hs_heap_site *pathless_sites[HS_HEAP_SYSTEM + 1]; /* by owner */
/* Every thread writes to it, so it has a cache line to itself. */
static struct __attribute__((aligned(64))) { int64_t bytes; } live;

static struct label pathless_label = {.name = "<unknown path>"};

static struct hs_heap_site *add_site(struct thread *thread, uint32_t context, uint64_t key, enum hs_heap_owner owner) {
    struct heap_thread *state = source_state(&heap_source, thread);
    struct hs_heap_site site = {context, owner, account->number, .number = FETCH_ADD(account->site_count, 1)};
    return tree_add_record(&thread->tree, &state->sites, HS_BLOCK_HEAP_SITES, context, key, &site, sizeof site);
}

/* The profiler's own frames are in no path, so only the call site tells its blocks from its caller's. The
 * caller of operator new needs no place here: it is in the path. */
static uint64_t site_key(const void *call_site) {
    return tree_record_key(HS_BLOCK_HEAP_SITES, frame_address((uintptr_t)call_site));
}

static bool configure(char **environment) {
    mean_gap = setting_number(environment, "HPCSCOPE_MEMLEAK");
    fixed_seed = setting_number(environment, "HPCSCOPE_MEMLEAK_SEED");
    return mean_gap && &hpcscope_heap_wrappers;
}

/* The first thread of each program, and of each forked child, opens the account. */
static void start_thread(struct thread *thread, void *state) {
    (void)state;
    if (account_epoch == store_epoch) return;
    account_epoch = store_epoch;
    account = NULL;
    live.bytes = 0;
    blocks_forget();
    sampling_seed(fixed_seed ? fixed_seed : hash_mix(now_ns(), (uint64_t)thread->tid));
    struct hs_block *block = store_add(HS_BLOCK_HEAP_ACCOUNT, 0, sizeof *account);
    if (!block) return;
    account = block_end(block);
    *account = (struct hs_heap_account){.number = FETCH_ADD(store_header->next_definition, 1), .start_ns = now_ns()};
    block_commit(block, sizeof *account);
    uint32_t context = tree_child(&thread->tree, 0, frame_of_label(&pathless_label));
    for (size_t owner = 0; owner < COUNT(pathless_sites); owner++)
        pathless_sites[owner] = context ? add_site(thread, context, site_key((void *)owner), owner) : NULL;
}

static void stop_thread(struct thread *thread, void *state) {
    (void)thread;
    stream_close(&((struct heap_thread *)state)->changes.stream);
}

static void on_exec(struct thread *thread, void *state, bool starting) {
    (void)thread, (void)state;
    if (account) account->exec_ns = starting ? now_ns() : 0;
}

static void on_library(const struct library *library) { heap_attach(library, mean_gap == 1); }

/* Unlike call_claim, this leaves a wrapped call that the thread is in undisturbed. */
INLINE bool claim(struct call *call) {
    call->seal = call_seal(call);
    return thread_claim_for(call->thread, (uintptr_t)call) || call_claim(call);
}

struct site_errand {
    const struct registers *here;
    const void *call_site, *hint;
    struct hs_heap_site *site;
};

static void find_site_errand(void *argument) {
    struct site_errand *errand = argument;
    struct thread *thread = current_thread;
    uint32_t context = path_of_call(thread, errand->here, errand->hint);
    uint64_t key = site_key(errand->call_site);
    if (context && !(errand->site = tree_slot(&thread->tree, context, key)->record))
        errand->site = add_site(thread, context, key, owner_of_path(&thread->unwinder, errand->call_site));
}

static struct hs_heap_site *pathless_site(const void *call_site) { return pathless_sites[owner_of_call(call_site)]; }

/* NULL if the block is the profiler's own. */
INLINE struct hs_heap_site *find_site(const void *call_site, const void *hint) {
    struct call call;
    struct thread *thread = call.thread = current_thread;
    if (thread_is_shims) return NULL;
    if (!thread) return pathless_site(call_site);
    if (!claim(&call)) return LOAD(thread->claim) > CLAIM_UNINTERRUPTIBLE ? NULL : pathless_site(call_site);
    struct registers here;
    machine_registers_here(&here);
    uint32_t context = path_recall(thread, &here, hint);
    struct site_errand errand = {&here, call_site, hint, NULL};
    if (context) errand.site = tree_slot(&thread->tree, context, site_key(call_site))->record;
    if (!errand.site) call_errand(thread, find_site_errand, &errand);
    thread_unclaim(thread);
    return !errand.site ? pathless_site(call_site) : errand.site->owner == HS_HEAP_PROFILER ? NULL : errand.site;
}

INLINE struct hs_heap_totals totals_of(const struct hs_heap_site *site) {
    /* In this order, no more has been freed than was allocated. */
    uint64_t freed_bytes = LOAD(site->totals.freed_bytes);
    return (struct hs_heap_totals){LOAD(site->totals.calls), LOAD(site->totals.bytes), freed_bytes};
}

struct change_errand {
    struct thread *thread;
    struct hs_heap_change change;
};

static void trace_errand(void *argument) {
    const struct change_errand *errand = argument;
    struct heap_thread *state = source_state(&heap_source, errand->thread);
    THREAD_TRACE(errand->thread, &state->changes, HS_BLOCK_HEAP_CHANGES, errand->change);
}

/* A thread that cannot write leaves the change to the site's next record. */
__attribute__((noinline)) static void trace_site(const struct hs_heap_site *site, uint64_t time_ns) {
    enum { LONGEST_RECORD = 2 * sizeof(struct hs_heap_change) };
    struct hs_heap_totals totals = totals_of(site);
    struct call call = {.thread = current_thread};
    struct change_errand errand = {
        call.thread, {time_ns, site->account, site->number, totals.calls, totals.bytes, totals.freed_bytes}};
    if (!call.thread || !claim(&call)) return;
    struct heap_thread *state = source_state(&heap_source, call.thread);
    if (block_room(state->changes.stream.block) >= LONGEST_RECORD)
        trace_errand(&errand);
    else
        call_errand(call.thread, trace_errand, &errand);
    thread_unclaim(call.thread);
}

/* Saves a site's totals if there has been a new peak, or a new tick, since they last changed. So neither of those has
 * to visit every site, and nothing is left to do at the end. */
INLINE void before_change(struct hs_heap_site *site, uint64_t now) {
    uint64_t known_peak = LOAD(site->peak_bytes), peak = LOAD(account->peak_bytes);
    if (known_peak != peak) {
        struct hs_heap_totals totals = totals_of(site);
        if (__atomic_compare_exchange_n(&site->peak_bytes, &known_peak, peak, false, __ATOMIC_ACQ_REL,
                                        __ATOMIC_RELAXED))
            site->at_peak = totals;
    }
    if (!settings.trace) return;
    uint64_t changed_ns = LOAD(site->changed_ns);
    if (changed_ns && changed_ns / HS_HEAP_TICK_NS < now / HS_HEAP_TICK_NS) trace_site(site, changed_ns);
    if (now > LOAD(site->changed_ns)) STORE(site->changed_ns, now);
}

INLINE void count_allocation(struct hs_heap_site *site, struct heap_block block, uint64_t now) {
    before_change(site, now);
    FETCH_ADD(site->totals.calls, block.calls);
    FETCH_ADD(site->totals.bytes, block.bytes);
    int64_t bytes = (int64_t)block.bytes + FETCH_ADD(live.bytes, (int64_t)block.bytes);
    uint64_t peak = LOAD(account->peak_bytes);
    while (bytes > (int64_t)peak)
        if (__atomic_compare_exchange_n(&account->peak_bytes, &peak, bytes, false, __ATOMIC_ACQ_REL,
                                        __ATOMIC_ACQUIRE)) {
            STORE(account->peak_ns, now);
            break;
        }
}

static bool is_ready(void) { return account && process_has_file(); }

void hpcscope_heap_freed(const struct heap_block *block) {
    struct hs_heap_site *site = (struct hs_heap_site *)(uintptr_t)block->site;
    before_change(site, settings.trace ? now_ns() : 0);
    FETCH_ADD(site->freed_calls, block->calls);
    FETCH_ADD(site->totals.freed_bytes, block->bytes);
    FETCH_ADD(live.bytes, -(int64_t)block->bytes);
}

INLINE bool track(const void *address, struct heap_block block) {
    struct heap_block stale = {0};
    bool has_room = blocks_add((uintptr_t)address, block, &stale);
    if (stale.site) hpcscope_heap_freed(&stale);
    if (!has_room) FETCH_ADD(account->lost_blocks, 1);
    return has_room;
}

/* Reading the clock again for every block would add a fifth, so one stands for many. */
INLINE void count_overhead(struct thread *thread, uint64_t began_ns) {
    enum { BLOCKS_A_TIMING = 61, LONGEST_USUAL_NS = 5000 };
    struct heap_thread *state = source_state(&heap_source, thread);
    if (++state->untimed_blocks < BLOCKS_A_TIMING) return;
    state->untimed_blocks = 0;
    thread->record->overhead_ns += min_u64(now_ns() - began_ns, LONGEST_USUAL_NS) * BLOCKS_A_TIMING;
}

enum heap_tracking hpcscope_heap_allocated(const void *address, size_t bytes, struct heap_sampler *sampler,
                                           const void *call_site, const void *hint) {
    if (!is_ready()) return HEAP_UNTRACKED;
    struct heap_block block = {.bytes = bytes, .calls = 1};
    if (mean_gap > 1 && !sampling_weigh(sampler, mean_gap, bytes, &block)) return HEAP_UNTRACKED;
    uint64_t now = now_ns();
    struct hs_heap_site *site = is_measuring(now) ? find_site(call_site, hint) : NULL;
    block.site = (uintptr_t)site;
    if (!site || !track(address, block)) return HEAP_UNTRACKED;
    count_allocation(site, block, now);
    if (current_thread) count_overhead(current_thread, now);
    return mean_gap > 1 ? HEAP_SAMPLED : HEAP_EXACT;
}

bool hpcscope_heap_take(const void *address, struct heap_block *block) {
    return is_ready() && blocks_take((uintptr_t)address, block);
}

void hpcscope_heap_put_back(const void *address, const struct heap_block *block) {
    if (!track(address, *block)) hpcscope_heap_freed(block);
}
