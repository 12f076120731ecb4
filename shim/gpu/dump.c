/* Copies of GPU binaries, which exist only in memory or inside other files. */
#include <fcntl.h>

#include "core/place.h"
#include "core/process.h"
#include "core/settings.h"
#include "core/text.h"
#include "gpu/parts.h"

/* Returns an errno, or 0. */
static long write_file(const char *path, const char *data, size_t bytes) {
    if (bytes > place_size_limit()) return EFBIG;
    long descriptor = SYS(openat, AT_FDCWD, path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666), result = 0;
    if (descriptor < 0) return -descriptor;
    for (size_t done = 0; done < bytes && result >= 0; done += (size_t)result) {
        result = SYS(write, descriptor, data + done, bytes - done);
        if (result == -EINTR) result = 0;
    }
    long closed = SYS(close, descriptor);
    return result < 0 ? -result : -closed;
}

void gpu_dump(const char *name, const void *data, size_t bytes) {
    if (!process_has_file()) return;
    char final_path[PATH_MAX + NAME_MAX], part_path[sizeof final_path];
    struct text final = TEXT_IN(final_path), part = TEXT_IN(part_path);
    text_add(&final, settings.directory);
    text_add(&final, "/../gpubins/");
    SYS(mkdirat, AT_FDCWD, final_path, 0777);
    /* Other ranks may be writing the same binary, and pystruct passes over hidden files. */
    text_add(&part, final_path);
    text_add(&part, ".");
    text_add_number(&part, hash_mix(now_ns(), (uint64_t)SYS(gettid)), 16);
    text_add(&final, name);
    if (SYS(faccessat, AT_FDCWD, final_path, F_OK) == 0 || !file_take_allowance(bytes, FOR_TRACE)) return;

    long error = write_file(part_path, data, bytes);
    if (!error) error = -SYS(renameat, AT_FDCWD, part_path, AT_FDCWD, final_path);
    if (!error) return;
    SYS(unlinkat, AT_FDCWD, part_path, 0);
    static bool has_told;
    if (!__atomic_exchange_n(&has_told, true, __ATOMIC_ACQ_REL)) add_note("a GPU binary could not be kept", (int)error);
}
