/* A row of hash tables, each twice as large as the one before. A block goes into the largest whose bucket has room, and
 * never moves, so nothing needs a lock. */
#include "memory/blocks.h"

#include <sys/mman.h>

enum { SLOTS = 8, BUCKET_SPAN = 64, FIRST_BITS = 9, MOST_TABLES = 24 };

struct bucket {
    uintptr_t addresses[SLOTS]; /* 0 if free */
    struct heap_block blocks[SLOTS];
};

static struct bucket *tables[MOST_TABLES];
static uint32_t table_count;

static struct bucket *bucket_of(uintptr_t address, uint32_t table) {
    struct bucket *buckets = LOAD(tables[table]);
    /* The blocks of a page get buckets in a row, since they tend to come and go together. */
    uint64_t index = hash_mix(hash_mix(table, address / SMALLEST_PAGE), 0) + address % SMALLEST_PAGE / BUCKET_SPAN;
    return buckets + index % ((uint64_t)1 << (FIRST_BITS + table));
}

static bool add_table(uint32_t table) {
    if (table == MOST_TABLES) return false;
    if (!LOAD(tables[table])) {
        size_t bytes = sizeof(struct bucket) << (FIRST_BITS + table);
        struct bucket *buckets = sys_allocate(bytes), *none = NULL;
        if (!buckets) return false;
        SYS(munlock, buckets, bytes); /* the allowance is the program's */
        /* A child has no use for it, and the parent is spared the copying. */
        SYS(madvise, buckets, bytes, MADV_WIPEONFORK);
        if (!__atomic_compare_exchange_n(&tables[table], &none, buckets, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
            SYS(munmap, buckets, bytes);
    }
    __atomic_compare_exchange_n(&table_count, &table, table + 1, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE);
    return true;
}

static inline bool take_from(struct bucket *bucket, uintptr_t address, struct heap_block *block) {
#pragma GCC unroll 8
    for (size_t slot = 0; slot < SLOTS; slot++) {
        if (LOAD(bucket->addresses[slot]) != address) continue;
        *block = bucket->blocks[slot];
        STORE(bucket->addresses[slot], 0);
        return true;
    }
    return false;
}

static inline bool add_to(struct bucket *bucket, uintptr_t address, struct heap_block block) {
    for (size_t slot = 0; slot < SLOTS; slot++) {
        uintptr_t *held = &bucket->addresses[slot], none = 0;
        if (LOAD(*held) ||
            !__atomic_compare_exchange_n(held, &none, address, false, __ATOMIC_ACQ_REL, __ATOMIC_RELAXED))
            continue;
        bucket->blocks[slot] = block;
        return true;
    }
    return false;
}

bool blocks_add(uintptr_t address, struct heap_block block, struct heap_block *stale) {
    for (;;) {
        uint32_t count = LOAD(table_count);
        for (uint32_t table = count; table--;) {
            struct bucket *bucket = bucket_of(address, table);
            take_from(bucket, address, stale);
            if (add_to(bucket, address, block)) return true;
        }
        if (!add_table(count)) return false;
    }
}

bool blocks_take(uintptr_t address, struct heap_block *block) {
    for (uint32_t table = LOAD(table_count); table--;)
        if (take_from(bucket_of(address, table), address, block)) return true;
    return false;
}

/* The tables stay mapped, since a handler may have forked in the middle of a search. */
void blocks_forget(void) {
    for (uint32_t table = 0; table < MOST_TABLES && tables[table]; table++)
        SYS(madvise, tables[table], sizeof(struct bucket) << (FIRST_BITS + table), MADV_DONTNEED);
    table_count = 0;
}
