/* Matches the device's records with launches, by the vendor's id, in a fixed amount of memory.
 *
 * Nothing says when an id has had its last record: a graph has hundreds. So an entry stays until a newer one needs its
 * place. One that has had a record lasts for about 250,000 more launches, and one that has not for 64 times as many. */
#include "core/lock.h"
#include "gpu/parts.h"

enum { SETS = 1 << 15, WAYS = 8, MATCHED_AGES_FASTER = 64, MOST_PARKED = 4096 };

struct entry {
    uint32_t id; /* 0 if the entry is free; vendors do not use it */
    uint32_t context;
    uint64_t time_ns : 63, is_matched : 1;
};

/* Records whose launch has not been seen yet. */
struct parked {
    uint32_t id;
    struct gpu_operation operation;
};

static mutex table_lock, parking_lock;
static struct tables {
    struct entry sets[SETS][WAYS];
    struct parked parked[MOST_PARKED];
} * tables;
static size_t parked_count;

static struct tables *get_tables(void) {
    if (!LOAD(tables) && mutex_acquire(&table_lock)) {
        if (!tables) STORE(tables, sys_allocate(sizeof *tables));
        mutex_release(&table_lock);
    }
    return LOAD(tables);
}

/* Ids mostly count up, in steps that may be a power of two. Neighbours get neighbouring sets, to spare the cache. */
static struct entry *set_of(uint32_t id) { return tables->sets[id % (SETS - 19)]; }

static uint64_t staleness(const struct entry *entry, uint32_t newest_id) {
    if (!entry->id || entry->id == newest_id) return UINT64_MAX;
    return (uint64_t)(newest_id - entry->id) * (entry->is_matched ? MATCHED_AGES_FASTER : 1);
}

void gpu_expect(uint32_t id, struct gpu_launch launch) {
    if (!id || !get_tables() || !mutex_acquire(&table_lock)) return;
    struct entry *set = set_of(id), *stalest = set;
    for (struct entry *entry = set + 1; entry < set + WAYS; entry++)
        if (staleness(entry, id) > staleness(stalest, id)) stalest = entry;
    *stalest = (struct entry){id, launch.context, launch.time_ns, false};
    mutex_release(&table_lock);
}

bool gpu_find_launch(uint32_t id, struct gpu_launch *launch) {
    if (!id || !LOAD(tables) || !mutex_acquire(&table_lock)) return false;
    struct entry *entry = set_of(id), *end = entry + WAYS;
    while (entry < end && entry->id != id) entry++;
    if (entry < end) {
        entry->is_matched = true;
        *launch = (struct gpu_launch){entry->time_ns, entry->context};
    }
    mutex_release(&table_lock);
    return entry < end;
}

static void record_now(uint32_t id, const struct gpu_operation *operation) {
    struct gpu_launch launch = {operation->start_ns ? operation->start_ns : now_ns(), 0};
    gpu_find_launch(id, &launch);
    gpu_record(launch, operation);
}

static void record_parked(void) {
    for (size_t i = 0; i < parked_count; i++) record_now(tables->parked[i].id, &tables->parked[i].operation);
    parked_count = 0;
}

void gpu_record_by_id(uint32_t id, const struct gpu_operation *operation) {
    struct gpu_launch launch;
    if (gpu_find_launch(id, &launch)) {
        gpu_record(launch, operation);
    } else if (id && get_tables() && mutex_acquire(&parking_lock)) {
        if (parked_count == MOST_PARKED) record_parked();
        tables->parked[parked_count++] = (struct parked){id, *operation};
        mutex_release(&parking_lock);
    } else {
        record_now(0, operation);
    }
}

void gpu_record_parked(void) {
    if (!mutex_acquire(&parking_lock)) return;
    record_parked();
    mutex_release(&parking_lock);
}

void gpu_launches_reset(void) {
    if (tables) SYS(munmap, tables, sizeof *tables);
    tables = NULL;
    table_lock = parking_lock = 0;
    parked_count = 0;
}
