/* Operations in flight, for vendors that have to be asked. The launching thread only adds to a list. */
#include <sys/mman.h>

#include "core/lock.h"
#include "gpu/parts.h"

enum { BATCH = 256, MOST_WATCHES = 1 << 20 };

struct list {
    struct gpu_watch *items;
    size_t count, capacity;
};

static struct {
    mutex lock;
    bool is_closed;
    struct list fresh;
    size_t backlog; /* how many the flush thread had left over */
    /* The flush thread's own. */
    struct list taken, unfinished;
} watches;

static bool add(struct list *list, const struct gpu_watch *watch) {
    if (list->count == list->capacity) {
        size_t bytes = list->capacity * sizeof *watch, capacity = max_u64(2 * list->capacity, BATCH);
        if (capacity > MOST_WATCHES) return false;
        long items = bytes ? SYS(mremap, list->items, bytes, capacity * sizeof *watch, MREMAP_MAYMOVE)
                           : (long)sys_allocate(capacity * sizeof *watch);
        if (!items || sys_failed(items)) return false;
        list->items = (struct gpu_watch *)items;
        list->capacity = capacity;
    }
    list->items[list->count++] = *watch;
    return true;
}

static void record_without_time(const struct gpu_watch *watch) {
    if (watch->is_counted) return;
    struct gpu_operation operation = watch->operation;
    operation.start_ns = 0;
    gpu_record(watch->launch, &operation);
}

bool gpu_watch(const struct gpu_watch *watch) {
    bool is_added = false, is_due = false;
    if (mutex_acquire(&watches.lock)) {
        is_added = !watches.is_closed && add(&watches.fresh, watch);
        /* A round asks about the whole backlog, so with a long one rounds are rarer. */
        is_due = watches.fresh.count == max_u64(BATCH, watches.backlog);
        mutex_release(&watches.lock);
    }
    if (!is_added) record_without_time(watch);
    if (is_due) gpu_flush(false);
    return is_added;
}

/* Moves what is not over yet from `from` to the end of the unfinished ones, which may be the same list. */
static void finish_all(struct list *from, enum gpu_round round) {
    size_t count = from->count;
    from->count = 0;
    for (size_t i = 0; i < count; i++) {
        struct gpu_watch *watch = &from->items[i];
        if (watch->finish(watch)) {
            if (!watch->is_counted) gpu_record(watch->launch, &watch->operation);
            continue;
        }
        if (round != ROUND_PLAIN) {
            record_without_time(watch);
            watch->is_counted = true;
        }
        if (round != ROUND_LAST && !add(&watches.unfinished, watch)) record_without_time(watch);
    }
}

void gpu_finish_watches(enum gpu_round round) {
    finish_all(&watches.unfinished, round);
    if (!mutex_acquire(&watches.lock)) return;
    struct list emptied = watches.taken;
    watches.taken = watches.fresh;
    watches.fresh = emptied;
    watches.backlog = watches.unfinished.count;
    watches.is_closed = round == ROUND_LAST;
    mutex_release(&watches.lock);
    finish_all(&watches.taken, round);
}

/* The handles are the parent's. */
void gpu_watches_reset(void) { watches = (__typeof__(watches)){0}; }
