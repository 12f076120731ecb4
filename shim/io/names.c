/* What each descriptor stands for. Too many things close and make descriptors for wrappers to see them all, so the
 * kernel is asked for the file's identity, and for its name whenever that has changed. */
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

#include "core/labels.h"
#include "core/text.h"
#include "io/parts.h"

struct descriptor *descriptor_pages[DESCRIPTOR_PAGES];

static struct label other_files = {.name = "<other files>", .kind = HS_LABEL_PATH};
static struct label no_file = {.name = "<no file>", .kind = HS_LABEL_PATH};
static struct label unknown_file = {.name = "<unknown file>", .kind = HS_LABEL_PATH};

#define AFTER(string, prefix) text_after(string, prefix, sizeof(prefix) - 1)

static void add_page(void *argument) {
    struct descriptor **slot = argument, *none = NULL, *page = lasting_memory(DESCRIPTORS_IN_A_PAGE * sizeof *page);
    __atomic_compare_exchange_n(slot, &none, page, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE);
}

struct descriptor *descriptor_add(int number) {
    size_t index = (unsigned)number / DESCRIPTORS_IN_A_PAGE;
    if (index < DESCRIPTOR_PAGES && !LOAD(descriptor_pages[index])) io_errand(add_page, &descriptor_pages[index]);
    return descriptor_numbered(number);
}

/* Whether this is one of the first HS_IO_MOST_FILES names. */
static bool is_admitted(const char *name) {
    enum { SLOTS = 1 << 14 };
    _Static_assert(SLOTS > HS_IO_MOST_FILES * 3 / 2, "room for the threads that race at the limit");
    static uint64_t hashes[SLOTS];
    static uint32_t count;
    uint64_t hash = 0;
    for (; *name; name++) hash = hash_mix(hash, (uint8_t)*name);
    hash |= (uint64_t)1 << 63;
    for (uint64_t index = hash;; index++) {
        uint64_t *slot = &hashes[index % SLOTS], found = LOAD(*slot);
        if (!found && LOAD(count) >= HS_IO_MOST_FILES) return false;
        if (!found && __atomic_compare_exchange_n(slot, &found, hash, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE)) {
            FETCH_ADD(count, 1);
            return true;
        }
        if (found == hash) return true;
    }
}

struct naming {
    int number;
    struct statx facts; /* zeros if the kernel has no statx, or forbids it */
    struct label *path;
};

static void drop_deleted_suffix(char *link, size_t length) {
    static const char suffix[] = " (deleted)";
    char *end = link + length - min_u64(length, sizeof suffix - 1);
    if (AFTER(end, suffix) && SYS(faccessat, AT_FDCWD, link, F_OK) != 0) *end = 0;
}

/* The kernel writes `pipe:[123]`, `socket:[123]`, `anon_inode:[eventfd]` or `anon_inode:inotify`. */
static void add_kind_of_object(struct text *name, const char *link) {
    const char *kind = AFTER(link, "anon_inode:");
    if (!kind) kind = link;
    kind += *kind == '[';
    text_add(name, "<");
    for (; *kind && *kind != ':' && *kind != ']'; kind++) text_add_bytes(name, kind, 1);
    text_add(name, ">");
}

static void find_name(void *argument) {
    struct naming *naming = argument;
    char link[PATH_MAX + 1], buffer[PATH_MAX + 16];
    struct text name = TEXT_IN(buffer);
    text_add(&name, "/proc/thread-self/fd/");
    text_add_number(&name, (uint64_t)naming->number, 10);
    long length = SYS(readlinkat, AT_FDCWD, buffer, link, PATH_MAX);
    if (length <= 0) return;
    link[length] = 0;
    drop_deleted_suffix(link, (size_t)length);

    name = TEXT_IN(buffer);
    if (link[0] != '/') {
        add_kind_of_object(&name, link);
    } else if (AFTER(link, "/dev/pts/") || AFTER(link, "/dev/tty") || AFTER(link, "/dev/ptmx")) {
        text_add(&name, "<terminal>");
    } else if (is_admitted(link)) {
        bool is_pipe = S_ISFIFO(naming->facts.stx_mode);
        text_add(&name, is_pipe ? "<pipe " : "");
        text_add(&name, link);
        text_add(&name, is_pipe ? ">" : "");
    }
    struct label *label = name.length ? label_for(HS_LABEL_PATH, buffer, NULL, 0) : NULL;
    naming->path = label ? label : &other_files;
}

struct label *descriptor_path(int number) {
    if (number < 0) return &no_file;
    struct naming naming = {.number = number};
    /* Unlike fstat, this makes no network file system flush its writes or call its server. */
    long error = SYS(statx, number, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_TYPE | STATX_INO, &naming.facts);
    if (error == -EBADF) return &no_file;
    uint64_t device = (uint64_t)naming.facts.stx_dev_major << 32 | naming.facts.stx_dev_minor;
    uint64_t identity = hash_mix(hash_mix(0, device), naming.facts.stx_ino);

    struct descriptor *known = descriptor_add(number);
    struct label *path = known ? LOAD(known->path) : NULL;
    if (path && LOAD(known->check) == (identity ^ (uintptr_t)path)) return path;
    io_errand(find_name, &naming);
    if (known) {
        STORE(known->check, identity ^ (uintptr_t)naming.path);
        STORE(known->path, naming.path);
    }
    return naming.path ? naming.path : &unknown_file;
}
