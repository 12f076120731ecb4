#include "core/store.h"

#include <sys/mman.h>

#include "core/chunks.h"
#include "core/lock.h"

enum {
    SMALLEST_STREAM_BLOCK = 192,
    LARGEST_SHARED_BLOCK = 16384,
    /* Each is a mapping, and the program must not run short of those (vm.max_map_count). */
    MOST_SHARED_CHUNKS = 16384,
};

uint32_t store_epoch;

static struct {
    struct lock lock;
    char *shared; /* the chunk that small blocks are cut from */
    uint64_t shared_offset;
    size_t shared_count;
    bool traces_stopped;
} store;

/* Cuts `*size` bytes from the shared chunk, or what is left of it if that is at least `least`. */
static char *cut_from_shared_chunk(size_t least, size_t *size, enum file_use use) {
    size_t start = store_header->next_block - store.shared_offset;
    if (start + least <= HS_CHUNK_BYTES) {
        *size = min_u64(*size, HS_CHUNK_BYTES - start);
        return file_back(store.shared_offset, start + *size, use) ? store.shared + start : NULL;
    }
    if (store.shared_count == MOST_SHARED_CHUNKS && !file_fail(ENOMEM)) return NULL;
    char *chunk = file_add_chunk(*size, use);
    if (!chunk) return NULL;
    if (start < HS_CHUNK_BYTES)
        *(struct hs_block *)(store.shared + start) =
            (struct hs_block){(uint32_t)(HS_CHUNK_BYTES - start), .kind = HS_BLOCK_PADDING};
    /* The old chunk stays mapped, but only the pages that are still written to come back into memory. */
    SYS(madvise, store.shared, HS_CHUNK_BYTES, MADV_DONTNEED);
    store.shared = chunk;
    store.shared_count++;
    store.shared_offset = (store_header->chunk_count - 1) * HS_CHUNK_BYTES;
    return chunk;
}

static enum file_use use_of(enum hs_block_kind kind) { return HS_TRACE_BLOCKS >> kind & 1 ? FOR_TRACE : FOR_PROFILE; }

static struct hs_block *add_block(enum hs_block_kind kind, uint32_t thread, size_t least, size_t size) {
    enum file_use use = use_of(kind);
    if (use == FOR_TRACE && LOAD(store.traces_stopped)) return NULL;
    if (!lock_acquire(&store.lock) && !file_fail(ETIMEDOUT)) return NULL;
    bool whole_chunk = size == HS_CHUNK_BYTES;
    char *start = whole_chunk ? file_add_chunk(size, use) : cut_from_shared_chunk(least, &size, use);
    struct hs_block *block = (struct hs_block *)start;
    if (block) {
        block->kind = kind;
        block->thread = thread;
        STORE(block->size, (uint32_t)size);
        if (!whole_chunk) STORE(store_header->next_block, store.shared_offset + (size_t)(start - store.shared) + size);
    } else if (use == FOR_TRACE) {
        STORE(store.traces_stopped, true);
    }
    lock_release(&store.lock);
    return block;
}

static size_t block_size_for(size_t bytes) { return round_up(sizeof(struct hs_block) + bytes, HS_BLOCK_ALIGNMENT); }

struct hs_block *store_add(enum hs_block_kind kind, uint32_t thread, size_t bytes) {
    size_t size = block_size_for(bytes);
    return size < HS_CHUNK_BYTES ? add_block(kind, thread, size, size) : NULL;
}

void stream_close(struct stream *stream) {
    if (stream->block && stream->block->size == HS_CHUNK_BYTES) {
        chunks_forget((char *)stream->block);
        SYS(munmap, stream->block, HS_CHUNK_BYTES);
    }
    stream->block = NULL;
}

bool stream_advance(struct stream *stream, enum hs_block_kind kind, uint32_t thread, size_t bytes) {
    size_t size = round_up(max_u64(stream->total_bytes / 4, SMALLEST_STREAM_BLOCK), HS_BLOCK_ALIGNMENT);
    /* A trace is written once, so a long one gets whole chunks, which can be unmapped. */
    size = use_of(kind) == FOR_TRACE && size >= HS_CHUNK_BYTES ? HS_CHUNK_BYTES : min_u64(size, LARGEST_SHARED_BLOCK);
    struct hs_block *block = add_block(kind, thread, block_size_for(bytes), size);
    if (!block) return false;
    stream_close(stream);
    stream->block = block;
    stream->total_bytes += block->size;
    return true;
}

void store_trim(void) {
    if (!lock_acquire(&store.lock)) return;
    file_trim();
    lock_release(&store.lock);
}

bool store_open(void) {
    store_epoch++;
    chunks_cover();
    store = (__typeof__(store)){.shared = file_open(), .shared_count = 1};
    if (!store.shared) return false;
    store.shared_offset = (store_header->next_block - 1) / HS_CHUNK_BYTES * HS_CHUNK_BYTES;
    /* An exec may have ended another thread between the last two steps of add_block. */
    size_t start = store_header->next_block - store.shared_offset;
    if (start < HS_CHUNK_BYTES && file_back(store.shared_offset, start + HS_BLOCK_ALIGNMENT, FOR_PROFILE))
        store_header->next_block += ((struct hs_block *)(store.shared + start))->size;
    return true;
}
