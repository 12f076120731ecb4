#include "core/place.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "core/settings.h"

enum { OPEN_FLAGS = O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW };

static char final_path[PATH_MAX + NAME_MAX], scratch_path[PATH_MAX + NAME_MAX];

const char *place_path(void) { return place_is_scratch() ? scratch_path : final_path; }

bool place_is_scratch(void) { return scratch_path[0]; }

uint64_t place_size_limit(void) {
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    SYS(prlimit64, 0, RLIMIT_FSIZE, NULL, &limit);
    return limit.rlim_cur;
}

static long open_scratch(void) {
    long descriptor = SYS(openat, AT_FDCWD, scratch_path, OPEN_FLAGS, 0600);
    if (descriptor < 0) return descriptor;
    /* Others can write to such directories too. */
    struct stat file = {0};
    if (SYS(fstat, descriptor, &file) == 0 && file.st_uid == SYS(geteuid) && file.st_nlink == 1) {
        SYS(symlinkat, scratch_path, AT_FDCWD, final_path);
        return descriptor;
    }
    SYS(close, descriptor);
    return -EPERM;
}

long place_open(const struct identity *identity) {
    struct text final = TEXT_IN(final_path), scratch = TEXT_IN(scratch_path);
    text_add(&final, settings.directory);
    text_add(&final, "/");
    const char *name = final_path + final.length;
    identity_add_file_name(identity, &final);
    if (settings.scratch[0]) {
        text_add(&scratch, settings.scratch);
        text_add(&scratch, name);
        long descriptor = open_scratch();
        if (descriptor >= 0) return descriptor;
        scratch_path[0] = 0;
    }
    long descriptor = SYS(openat, AT_FDCWD, final_path, OPEN_FLAGS, 0666);
    /* This needs no descriptor, and the empty file tells the reader that a process went unmeasured. */
    if (descriptor < 0) SYS(mknodat, AT_FDCWD, final_path, S_IFREG | 0666, 0);
    return descriptor;
}

bool place_read(const struct identity *identity, void *buffer, size_t bytes) {
    static char path[sizeof final_path];
    struct text text = TEXT_IN(path);
    text_add(&text, settings.directory);
    text_add(&text, "/");
    identity_add_file_name(identity, &text);
    return sys_read_file(path, buffer, bytes) == bytes;
}

static bool copy(long from, const char *to_path) {
    long bytes = SYS(lseek, from, 0, SEEK_END), offset = 0;
    long to = (uint64_t)bytes <= place_size_limit() ? SYS(openat, AT_FDCWD, to_path, OPEN_FLAGS | O_TRUNC, 0666) : -1;
    if (to < 0) return false;
    while (offset < bytes && SYS(sendfile, to, from, &offset, bytes - offset) > 0) continue;
    return SYS(close, to) == 0 && offset == bytes;
}

void place_collect(void) {
    static char part_path[sizeof final_path + 8];
    struct text part = TEXT_IN(part_path);
    text_add(&part, final_path);
    text_add(&part, ".part");
    signal_mask mask = signals_block_all();
    long from = SYS(openat, AT_FDCWD, scratch_path, O_RDONLY | O_CLOEXEC);
    if (from >= 0) {
        bool moved = copy(from, part_path) && SYS(renameat, AT_FDCWD, part_path, AT_FDCWD, final_path) == 0;
        SYS(unlinkat, AT_FDCWD, moved ? scratch_path : part_path, 0);
        SYS(close, from);
    }
    signals_restore(mask);
}
