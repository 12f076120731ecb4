#include "core/store.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "core/identity.h"
#include "core/lock.h"
#include "core/settings.h"
#include "core/text.h"

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

enum {
    /* The file is kept this much longer than its contents, as a hole. That saves calls, and leaves room to go on if
     * the program lowers RLIMIT_FSIZE, drops privileges or changes its root. */
    SPARE_BYTES = 4 * HS_CHUNK_BYTES,
    SMALLEST_STREAM_BLOCK = 192,
    LARGEST_SHARED_BLOCK = 16384,
    /* Each is a mapping, and the program must not run short of those (vm.max_map_count). */
    MOST_SHARED_CHUNKS = 16384,
};

struct hs_file_header *store_header;
uint32_t store_epoch;

static struct {
    struct lock lock;
    char path[PATH_MAX + NAME_MAX];
    uint64_t file_bytes;
    /* Maps one page just past the last chunk. Enlarging this mapping reaches the next chunk without a descriptor. */
    char *anchor;
    char *shared; /* the chunk that small blocks are cut from */
    uint64_t shared_offset;
    size_t shared_backed; /* how much of it has disk space */
    size_t shared_count;
} store;

static bool fail(long result) {
    if (store_header && !store_header->storage_error) store_header->storage_error = (uint32_t)-result;
    return false;
}

static bool lengthen_file(uint64_t bytes) {
    if (bytes <= store.file_bytes) return true;
    /* Growing past the limit would draw SIGXFSZ. */
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    SYS(prlimit64, 0, RLIMIT_FSIZE, NULL, &limit);
    if (bytes > limit.rlim_cur) return fail(-EFBIG);
    bytes = min_u64(bytes + SPARE_BYTES, limit.rlim_cur);
    long result = SYS(truncate, store.path, bytes);
    if (result < 0) return fail(result);
    store.file_bytes = bytes;
    return true;
}

/* Has the kernel make the first write to each of these unused pages: on a full disk it gets an error where we would
 * get SIGBUS. */
static bool claim_disk_space(char *pages, uint64_t offset, size_t bytes) {
    if (!lengthen_file(offset + bytes)) return false;
    long result = SYS(madvise, pages, bytes, MADV_POPULATE_WRITE);
    if (result == -EINVAL) {
        /* Before Linux 5.14, any call that stores to the page will do. */
        result = 0;
        for (size_t done = 0; done < bytes && !result; done += page_bytes) {
            signal_mask *last_word = (signal_mask *)(pages + done + page_bytes) - 1;
            result = SYS(rt_sigprocmask, SIG_BLOCK, NULL, last_word, sizeof *last_word);
            if (!result) *last_word = 0;
        }
    }
    return !result || fail(result == -EFAULT ? -ENOSPC : result);
}

/* Maps the next chunk, with disk space for its first `backed` bytes. */
static char *add_chunk(size_t backed) {
    uint64_t offset = store_header->chunk_count * HS_CHUNK_BYTES;
    long result = SYS(mremap, store.anchor, page_bytes, HS_CHUNK_BYTES + page_bytes, MREMAP_MAYMOVE);
    if (sys_failed(result)) {
        fail(result);
        return NULL;
    }
    char *chunk = store.anchor = (char *)result;
    if (!claim_disk_space(chunk, offset, backed)) {
        SYS(munmap, chunk + page_bytes, HS_CHUNK_BYTES);
        return NULL;
    }
    store.anchor += HS_CHUNK_BYTES;
    STORE(store_header->chunk_count, store_header->chunk_count + 1);
    return chunk;
}

static bool replace_shared_chunk(void) {
    if (store.shared_count == MOST_SHARED_CHUNKS) return fail(-ENOMEM);
    char *chunk = add_chunk(page_bytes);
    if (!chunk) return false;
    /* The old chunk stays mapped, but only the pages that are still written to come back into memory. */
    SYS(madvise, store.shared, HS_CHUNK_BYTES, MADV_DONTNEED);
    store.shared = chunk;
    store.shared_backed = page_bytes;
    store.shared_count++;
    store_header->next_block = store.shared_offset = (store_header->chunk_count - 1) * HS_CHUNK_BYTES;
    return true;
}

/* Cuts `*size` bytes from the shared chunk, or what is left of it if that is at least `least`. */
static void *cut_from_shared_chunk(size_t least, size_t *size) {
    if (store_header->next_block - store.shared_offset + least > HS_CHUNK_BYTES && !replace_shared_chunk()) return NULL;
    size_t start = store_header->next_block - store.shared_offset;
    *size = min_u64(*size, HS_CHUNK_BYTES - start);
    size_t backed = store.shared_backed, needed = round_up(start + *size, page_bytes);
    if (needed > backed) {
        if (!claim_disk_space(store.shared + backed, store.shared_offset + backed, needed - backed)) return NULL;
        store.shared_backed = needed;
    }
    return store.shared + start;
}

static struct hs_block *add_block(enum hs_block_kind kind, uint32_t thread, size_t least, size_t size) {
    if (!lock_acquire(&store.lock)) {
        fail(-ETIMEDOUT);
        return NULL;
    }
    bool whole_chunk = size == HS_CHUNK_BYTES;
    struct hs_block *block = whole_chunk ? (void *)add_chunk(size) : cut_from_shared_chunk(least, &size);
    if (block) {
        block->kind = kind;
        block->thread = thread;
        STORE(block->size, (uint32_t)size);
        if (!whole_chunk) STORE(store_header->next_block, store_header->next_block + size);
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
    if (stream->block && stream->block->size == HS_CHUNK_BYTES) SYS(munmap, stream->block, HS_CHUNK_BYTES);
    stream->block = NULL;
}

bool stream_advance(struct stream *stream, enum hs_block_kind kind, uint32_t thread, size_t bytes) {
    size_t size = round_up(max_u64(stream->total_bytes / 4, SMALLEST_STREAM_BLOCK), HS_BLOCK_ALIGNMENT);
    bool written_once = kind == HS_BLOCK_SAMPLES;
    size = written_once && size >= HS_CHUNK_BYTES ? HS_CHUNK_BYTES : min_u64(size, LARGEST_SHARED_BLOCK);
    struct hs_block *block = add_block(kind, thread, block_size_for(bytes), size);
    if (!block) return false;
    stream_close(stream);
    stream->block = block;
    stream->total_bytes += block->size;
    return true;
}

void store_trim(void) {
    if (!lock_acquire(&store.lock)) return;
    uint64_t bytes = store_header->chunk_count * HS_CHUNK_BYTES;
    if (store.shared_offset + HS_CHUNK_BYTES == bytes) bytes = store.shared_offset + store.shared_backed;
    if (bytes < store.file_bytes && SYS(truncate, store.path, bytes) == 0) store.file_bytes = bytes;
    lock_release(&store.lock);
}

static char *map(long descriptor, uint64_t offset, size_t bytes) {
    long address = SYS(mmap, NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, offset);
    if (sys_failed(address)) return NULL;
    SYS(madvise, address, bytes, MADV_DONTFORK);
    /* Read-ahead would fill the page cache with the hole at the end. */
    SYS(madvise, address, bytes, MADV_RANDOM);
    return (char *)address;
}

static void write_header(struct hs_file_header *header, const struct identity *identity) {
    *header = (struct hs_file_header){
        .version = HS_FORMAT_VERSION,
        .pid = identity->pid,
        .parent_pid = (int32_t)SYS(getppid),
        .birth_ticks = identity->birth_ticks,
        .start_ns = now_ns(),
        .start_epoch_ns = clock_ns(CLOCK_REALTIME),
        .chunk_count = 1,
        .next_block = sizeof *header,
        .next_context = 1,
        .next_definition = 1,
        .next_thread = 1,
    };
    memcpy(header->host, identity->host, sizeof header->host);
    STORE(header->magic, HS_MAGIC);
}

/* An exec may have ended another thread between the last two steps of add_block. */
static void pass_over_finished_block(struct hs_file_header *header) {
    size_t start = header->next_block - store.shared_offset;
    if (start < store.shared_backed) header->next_block += ((struct hs_block *)(store.shared + start))->size;
}

static bool map_file(long descriptor, const struct identity *identity) {
    long length = SYS(lseek, descriptor, 0, SEEK_END);
    store.file_bytes = length > 0 ? (uint64_t)length : 0;
    char *first_chunk = map(descriptor, 0, HS_CHUNK_BYTES);
    struct hs_file_header *header = (void *)first_chunk;
    if (!header) return false;
    if (store.file_bytes == 0) {
        if (!claim_disk_space(first_chunk, 0, page_bytes)) {
            SYS(ftruncate, descriptor, 0);
            return false;
        }
        write_header(header, identity);
    }
    if (store.file_bytes < page_bytes || header->magic != HS_MAGIC || header->next_block > store.file_bytes)
        return false;

    store.shared_offset = (header->next_block - 1) / HS_CHUNK_BYTES * HS_CHUNK_BYTES;
    store.shared = store.shared_offset ? map(descriptor, store.shared_offset, HS_CHUNK_BYTES) : first_chunk;
    store.shared_backed = round_up(header->next_block - store.shared_offset, page_bytes);
    store.anchor = map(descriptor, header->chunk_count * HS_CHUNK_BYTES, page_bytes);
    if (!store.shared || !store.anchor) return false;
    pass_over_finished_block(header);
    store_header = header;
    return true;
}

bool store_open(void) {
    store_header = NULL;
    store_epoch++;
    store.lock = (struct lock){0};
    store.shared_count = 1;

    struct identity identity = identity_of_process();
    struct text path = TEXT_IN(store.path);
    text_add(&path, settings.directory);
    text_add(&path, "/");
    identity_add_file_name(&identity, &path);

    long descriptor = SYS(openat, AT_FDCWD, store.path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
    if (descriptor < 0) {
        /* This needs no descriptor, and the empty file tells the reader that a process went unmeasured. */
        SYS(mknodat, AT_FDCWD, store.path, S_IFREG | 0666, 0);
        return false;
    }
    bool mapped = map_file(descriptor, &identity);
    SYS(close, descriptor);
    return mapped;
}
