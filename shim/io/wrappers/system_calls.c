/* The calls on descriptors. docs/io.md lists them for users. */
#include "io/wrappers/wrapper.h"

__attribute__((constructor)) static void on_load(void) {
    int program_errno = errno;
    real_resolve_all();
    errno = program_errno;
}

#define ON_FIRST(name, role) WRAPPER(name, role, IO_TIMED, on_descriptor(a), result)
#define READS(name) ON_FIRST(name, IO_READS)
#define WRITES(name) ON_FIRST(name, IO_WRITES)
#define WAITS(name) ON_FIRST(name, IO_WAITS)
#define COPIES(name, from, to) WRAPPER(name, IO_COPIES, IO_TIMED, between(from, to), result)
#define OPENS(name) WRAPPER(name, IO_OPENS, IO_TIMED, on_descriptor(-1), (int)result)

/* clang-format off */
READS(read) READS(__read_chk) READS(readv) READS(pread) READS(pread64) READS(__pread_chk) READS(__pread64_chk)
READS(preadv) READS(preadv64) READS(preadv2) READS(preadv64v2)

WRITES(write) WRITES(writev) WRITES(pwrite) WRITES(pwrite64) WRITES(pwritev) WRITES(pwritev64) WRITES(pwritev2)
WRITES(pwritev64v2)

COPIES(sendfile, b, a) COPIES(sendfile64, b, a) COPIES(splice, a, c) COPIES(copy_file_range, a, c)

OPENS(open) OPENS(open64) OPENS(__open_2) OPENS(__open64_2) OPENS(openat) OPENS(openat64) OPENS(__openat_2)
OPENS(__openat64_2) OPENS(creat) OPENS(creat64) OPENS(mkstemp) OPENS(mkstemp64) OPENS(mkostemp) OPENS(mkostemp64)

ON_FIRST(close, IO_CLOSES) ON_FIRST(lseek, IO_SEEKS) ON_FIRST(lseek64, IO_SEEKS)

WAITS(fsync) WAITS(fdatasync) WAITS(syncfs) WAITS(ftruncate) WAITS(ftruncate64) WAITS(fallocate) WAITS(fallocate64)
WAITS(posix_fallocate) WAITS(posix_fallocate64)
    /* clang-format on */
