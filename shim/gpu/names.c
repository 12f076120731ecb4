/* Lasting labels for names that the vendor's library only lends. */
#include <string.h>

#include "core/lock.h"
#include "gpu/parts.h"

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
static struct {
    mutex lock;
    char *free;
    size_t bytes_left, count;
} arena;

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

static char *take(size_t bytes) {
    if (bytes > arena.bytes_left) {
        char *fresh = arena.count < MOST_ARENAS ? sys_allocate(ARENA_BYTES) : NULL;
        if (!fresh) return NULL;
        arena.free = fresh;
        arena.bytes_left = ARENA_BYTES;
        arena.count++;
    }
    arena.bytes_left -= bytes;
    return arena.free + arena.bytes_left;
}

struct label *gpu_label(enum hs_label_kind kind, const char *text, const char *file) {
    size_t text_bytes = strnlen(text, ARENA_BYTES), file_bytes = file ? strnlen(file, LONGEST_NAME) : 0;
    uint64_t hash = hash_text(hash_text(kind, text, text_bytes), file, file_bytes);
    struct label *label = find(hash);
    if (label || !mutex_acquire(&arena.lock)) return label;
    text_bytes = min_u64(text_bytes, LONGEST_NAME);
    label = find(hash);
    struct name *name = label ? NULL : (struct name *)take(round_up(sizeof *name + text_bytes + file_bytes + 2, 8));
    if (name) {
        char *texts = (char *)(name + 1);
        memcpy(texts, text, text_bytes);
        if (file) memcpy(texts + text_bytes + 1, file, file_bytes);
        *name = (struct name){buckets[hash % BUCKETS], hash, {texts, kind, 0, texts + text_bytes + 1}};
        STORE(buckets[hash % BUCKETS], name);
        label = &name->label;
    }
    mutex_release(&arena.lock);
    return label;
}

void gpu_names_reset(void) { arena.lock = 0, arena.bytes_left = 0; }
