/* What the programs with planted I/O share. */
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define KEEP_FRAME __attribute__((noinline))
#define CHECK(condition)                                                                                               \
    do {                                                                                                               \
        if (!(condition)) fprintf(stderr, "line %d failed: %m\n", __LINE__), exit(1);                                  \
    } while (0)

/* Makes a file with calls that no wrapper sees. */
static inline void plant(const char *name, const char *text, int times) {
    long file = syscall(SYS_openat, AT_FDCWD, name, O_CREAT | O_WRONLY, 0600);
    while (times--) CHECK(syscall(SYS_write, file, text, strlen(text)) > 0);
    syscall(SYS_close, file);
}
