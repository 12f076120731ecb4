#include "core/labels.h"

#include <string.h>

#include "core/sys.h"

enum {
    BUCKETS = 1 << 14,
    ARENA_BYTES = 1 << 20,
    MOST_ARENAS = 256,
    LONGEST_NAME = 32000, /* it must fit a block, beside a file's name */
};

struct name {
    struct name *next;
    uint64_t hash;
    struct label label;
};

static struct name *buckets[BUCKETS];

static struct arena {
    size_t number, used;
    char bytes[];
} * newest_arena;

static uint64_t hash_text(uint64_t hash, const char *text, size_t bytes) {
    uint64_t word = 0;
    for (; bytes >= sizeof word; bytes -= sizeof word, text += sizeof word) {
        __builtin_memcpy(&word, text, sizeof word);
        hash = hash_mix(hash, word);
    }
    for (word = bytes; bytes; bytes--) word = word << 8 | (uint8_t)text[bytes - 1];
    return hash_mix(hash, word);
}

/* With 64 bits, two of a million names are the same by chance in one run out of 40 million. */
static struct label *find(uint64_t hash) {
    struct name *name = LOAD(buckets[hash % BUCKETS]);
    while (name && name->hash != hash) name = name->next;
    return name ? &name->label : NULL;
}

void *lasting_memory(size_t bytes) {
    bytes = round_up(bytes, 8);
    for (struct arena *arena = LOAD(newest_arena);;) {
        size_t start = arena ? FETCH_ADD(arena->used, bytes) : ARENA_BYTES;
        if (arena && start + bytes <= ARENA_BYTES - sizeof *arena) return arena->bytes + start;
        size_t number = arena ? arena->number + 1 : 0;
        struct arena *fresh = number < MOST_ARENAS ? sys_allocate(ARENA_BYTES) : NULL;
        if (!fresh) return NULL;
        fresh->number = number;
        if (__atomic_compare_exchange_n(&newest_arena, &arena, fresh, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
            arena = fresh;
        else
            SYS(munmap, fresh, ARENA_BYTES);
    }
}

struct label *label_for(enum hs_label_kind kind, const char *text, const char *file, uint32_t line) {
    size_t text_bytes = strnlen(text, ARENA_BYTES), file_bytes = file ? strnlen(file, LONGEST_NAME) : 0;
    uint64_t hash = hash_text(hash_text((uint64_t)line << 32 | kind, text, text_bytes), file, file_bytes);
    struct label *label = find(hash);
    if (label) return label;
    text_bytes = min_u64(text_bytes, LONGEST_NAME);
    struct name *name = lasting_memory(sizeof *name + text_bytes + file_bytes + 2), **bucket = &buckets[hash % BUCKETS];
    if (!name) return NULL;
    char *texts = (char *)(name + 1);
    memcpy(texts, text, text_bytes);
    if (file) memcpy(texts + text_bytes + 1, file, file_bytes);
    struct label made = {.name = texts, .file = texts + text_bytes + 1, .kind = kind, .line = line};
    *name = (struct name){LOAD(*bucket), hash, made};
    /* Another thread may be adding the same. */
    while (!(label = find(hash)))
        __atomic_compare_exchange_n(bucket, &name->next, name, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE);
    return label;
}
