#include "core/file.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "core/chunks.h"
#include "core/place.h"
#include "core/quick_clock.h"
#include "core/settings.h"

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

enum {
    /* The file is kept this much longer than its contents, as a hole. That saves calls, and leaves room to go on if
     * the program lowers RLIMIT_FSIZE, drops privileges or changes its root. */
    HOLE_BYTES = 4 * HS_CHUNK_BYTES,
    /* A trace leaves profiles this much disk space: about a thousand more contexts and their values. */
    PROFILE_RESERVE_BYTES = 32768,
    AHEAD_BYTES = 2 * HS_CHUNK_BYTES,
};

struct hs_file_header *store_header;

static struct {
    uint64_t length;
    uint64_t backed; /* everything before this has disk space */
    char *last;      /* the last chunk, if it is not backed to its end */
    /* Maps what follows the last chunk. Enlarging this mapping reaches further without a descriptor. */
    char *ahead;
} file;

/* With --max-size, the length of all of this host's files, in a file that its processes share. */
static uint64_t *run_bytes;

bool file_fail(int error) {
    if (store_header && !store_header->storage_error) store_header->storage_error = (uint32_t)error;
    return false;
}

static bool set_length(uint64_t length) {
    long result = SYS(truncate, place_path(), length);
    if (result < 0) return file_fail((int)-result);
    file.length = length;
    return true;
}

bool file_take_allowance(uint64_t bytes, enum file_use use) {
    uint64_t allowed = settings.most_bytes;
    if (use == FOR_TRACE) allowed -= allowed / 8; /* for processes that have yet to start */
    if (!run_bytes || FETCH_ADD(*run_bytes, bytes) + bytes <= allowed) return true;
    FETCH_ADD(*run_bytes, -bytes);
    return file_fail(HS_SIZE_LIMIT_REACHED);
}

static bool lengthen(uint64_t length, enum file_use use) {
    if (length <= file.length) return true;
    uint64_t limit = place_size_limit(), more = length - file.length;
    if (length > limit) return file_fail(EFBIG);
    if (!run_bytes) return set_length(min_u64(length + HOLE_BYTES, limit));
    if (!file_take_allowance(more, use)) return false;
    if (set_length(length)) return true;
    FETCH_ADD(*run_bytes, -more);
    return false;
}

/* Has the kernel make the first write to pages whose last words are unused: on a full disk it gets an error where we
 * would get SIGBUS. */
static bool populate(char *pages, size_t bytes) {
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
    return !result || file_fail(result == -EFAULT ? ENOSPC : (int)-result);
}

static uint64_t chunks_end(void) { return store_header->chunk_count * HS_CHUNK_BYTES; }

bool file_back(uint64_t chunk_offset, size_t bytes, enum file_use use) {
    uint64_t until = round_up(chunk_offset + bytes + (use == FOR_TRACE ? PROFILE_RESERVE_BYTES : 0), page_bytes);
    if (until <= file.backed) return true;
    if (!lengthen(until, use)) return false;
    while (file.backed < until) {
        bool in_last = file.backed < chunks_end();
        char *pages = in_last ? file.last + file.backed % HS_CHUNK_BYTES : file.ahead + (file.backed - chunks_end());
        uint64_t end = in_last ? min_u64(until, chunks_end()) : until;
        if (!populate(pages, end - file.backed)) return false;
        file.backed = end;
    }
    return true;
}

char *file_add_chunk(size_t bytes, enum file_use use) {
    if (!file_back(chunks_end(), bytes, use)) return NULL;
    long further = SYS(mremap, file.ahead + HS_CHUNK_BYTES, AHEAD_BYTES - HS_CHUNK_BYTES, AHEAD_BYTES, MREMAP_MAYMOVE);
    if (sys_failed(further)) {
        file_fail((int)-further);
        return NULL;
    }
    file.last = file.ahead;
    chunks_remember(file.last);
    file.ahead = (char *)further;
    STORE(store_header->chunk_count, store_header->chunk_count + 1);
    return file.last;
}

static uint64_t bytes_in_use(const struct hs_file_header *header) {
    uint64_t end = header->chunk_count * HS_CHUNK_BYTES;
    return header->next_block > end - HS_CHUNK_BYTES ? round_up(header->next_block, page_bytes) : end;
}

void file_trim(void) {
    uint64_t before = file.length, length = bytes_in_use(store_header);
    if (length >= before || SYS(truncate, place_path(), length) != 0) return;
    file.backed = file.length = length;
    if (run_bytes) FETCH_ADD(*run_bytes, length - before);
}

static char *map(long descriptor, uint64_t offset, size_t bytes) {
    long address = SYS(mmap, NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, offset);
    if (sys_failed(address)) return NULL;
    SYS(madvise, address, bytes, MADV_DONTFORK);
    /* Read-ahead would fill the page cache with the hole at the end. */
    SYS(madvise, address, bytes, MADV_RANDOM);
    return (char *)address;
}

static uint64_t *map_run_bytes(const struct identity *identity) {
    char path[PATH_MAX + NAME_MAX];
    struct text text = TEXT_IN(path);
    text_add(&text, settings.directory);
    text_add(&text, "/");
    identity_add_host(identity, &text);
    text_add(&text, ".size");
    long descriptor = SYS(openat, AT_FDCWD, path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
    if (descriptor < 0) return NULL;
    bool sized = place_size_limit() >= sizeof *run_bytes && SYS(ftruncate, descriptor, sizeof *run_bytes) == 0;
    char *page = sized ? map(descriptor, 0, page_bytes) : NULL;
    SYS(close, descriptor);
    return page && populate(page, page_bytes) ? (uint64_t *)page : NULL;
}

static uint64_t epoch_ns(void) { return clock_ns(CLOCK_REALTIME); }

static void write_header(struct hs_file_header *header, const struct identity *identity) {
    enum { ATTEMPTS = 8 };
    struct clock_pair start = clock_pair_read(epoch_ns, ATTEMPTS);
    *header = (struct hs_file_header){
        .version = HS_FORMAT_VERSION,
        .pid = identity->pid,
        .parent_pid = (int32_t)SYS(getppid),
        .birth_ticks = identity->birth_ticks,
        .pid_namespace = identity->pid_namespace,
        .start_ns = start.ns,
        .start_epoch_ns = start.other,
        .chunk_count = 1,
        .next_block = sizeof *header,
        .next_context = 1,
        .next_definition = 1,
        .next_thread = 1,
    };
    memcpy(header->host, identity->host, sizeof header->host);
    STORE(header->magic, HS_MAGIC);
}

static char *map_file(long descriptor, const struct identity *identity) {
    long length = SYS(lseek, descriptor, 0, SEEK_END);
    file.length = length > 0 ? (uint64_t)length : 0;
    char *first = map(descriptor, 0, HS_CHUNK_BYTES + AHEAD_BYTES);
    struct hs_file_header *header = (void *)first;
    if (!header) return NULL;
    if (file.length == 0) {
        if (!lengthen(page_bytes, FOR_PROFILE) || !populate(first, page_bytes)) {
            SYS(ftruncate, descriptor, 0);
            return NULL;
        }
        write_header(header, identity);
    }
    if (file.length < page_bytes || header->magic != HS_MAGIC || bytes_in_use(header) > file.length) return NULL;

    uint64_t offset = (header->next_block - 1) / HS_CHUNK_BYTES * HS_CHUNK_BYTES,
             end = header->chunk_count * HS_CHUNK_BYTES;
    file.backed = bytes_in_use(header);
    file.last = offset ? map(descriptor, offset, HS_CHUNK_BYTES) : first;
    file.ahead = header->chunk_count > 1 ? map(descriptor, end, AHEAD_BYTES) : first + HS_CHUNK_BYTES;
    if (!file.last || !file.ahead) return NULL;
    chunks_remember(first);
    if (file.last != first) chunks_remember(file.last);
    store_header = header;
    return file.last;
}

char *file_open(void) {
    store_header = NULL;
    struct identity identity = identity_of_process();
    run_bytes = settings.most_bytes ? map_run_bytes(&identity) : NULL;
    long descriptor = place_open(&identity);
    if (descriptor < 0) return NULL;
    char *chunk = run_bytes || !settings.most_bytes ? map_file(descriptor, &identity) : NULL;
    SYS(close, descriptor);
    return chunk;
}
