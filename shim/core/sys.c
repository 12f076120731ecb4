#include "core/sys.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/mman.h>

size_t page_bytes = SMALLEST_PAGE;

static int (*libc_clock_gettime)(clockid_t, struct timespec *);

void sys_init(void) {
    page_bytes = getauxval(AT_PAGESZ);
    /* Naming the version passes over interposers, such as sanitizers and libfaketime. */
    libc_clock_gettime = dlvsym(RTLD_NEXT, "clock_gettime", "GLIBC_2.17");
}

uint64_t now_ns(void) {
    if (!libc_clock_gettime) return clock_ns(CLOCK_MONOTONIC);
    struct timespec time;
    libc_clock_gettime(CLOCK_MONOTONIC, &time);
    return timespec_ns(time);
}

void *sys_allocate(size_t bytes) {
    long address = SYS(mmap, NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return sys_failed(address) ? NULL : (void *)address;
}

size_t sys_read_file(const char *path, char *buffer, size_t capacity) {
    long descriptor = SYS(openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) return 0;
    long got = SYS(read, descriptor, buffer, capacity);
    SYS(close, descriptor);
    return got < 0 ? 0 : (size_t)got;
}
