/* Writes a file with each form of call, named after it, and reads one back with each. All must match its size. */
#include "planted.h"
#include <stdarg.h>
#include <sys/sendfile.h>
#include <sys/uio.h>

enum { LINES = 1500 };
static char line[] = "1234567 89\n", got[64];
static const struct iovec halves[] = {{line, 4}, {line + 4, 7}}, places[] = {{got, 3}, {got + 3, 4}};
static volatile size_t length = 11, seven = 7; /* hidden from the compiler, which would drop the fortified forms */
static const char *volatile text = line;

#define WRITES(name, statement)                                                                                        \
    static KEEP_FRAME void with_##name(void) {                                                                         \
        FILE *file = fopen(#name, "w");                                                                                \
        int fd = fileno(file);                                                                                         \
        for (long at = 0; fd >= 0 && at < LINES * 11L; at += 11) CHECK(statement);                                     \
        CHECK(fclose(file) == 0);                                                                                      \
    }

#define READS(name, goes_on)                                                                                           \
    static KEEP_FRAME void with_##name(void) {                                                                         \
        plant(#name, line, LINES);                                                                                     \
        FILE *file = fopen(#name, "r");                                                                                \
        int fd = fileno(file);                                                                                         \
        for (long at = 0; fd >= 0 && (goes_on);) at += 7;                                                              \
        CHECK(fclose(file) == 0);                                                                                      \
    }

#define EACH_CHARACTER(call)                                                                                           \
    ({                                                                                                                 \
        for (const char *next = text; *next; next++) call;                                                             \
        1;                                                                                                             \
    })

static int print_list(FILE *file, const char *format, ...) {
    va_list rest;
    va_start(rest, format);
    int count = vfprintf(file, format, rest);
    va_end(rest);
    return count;
}

static char *grown;
static size_t room;
static int number;

#define FORMS(WRITER, READER)                                                                                          \
    WRITER(write, write(fd, line, length) == 11)                                                                       \
    WRITER(pwrite, pwrite(fd, line, length, at) == 11)                                                                 \
    WRITER(writev, writev(fd, halves, 2) == 11)                                                                        \
    WRITER(pwritev, pwritev(fd, halves, 2, at) == 11)                                                                  \
    WRITER(pwritev2, pwritev2(fd, halves, 2, at, 0) == 11)                                                             \
    WRITER(dprintf, dprintf(fd, "%s%d\n", "12345678", 99) == 11)                                                       \
    WRITER(fwrite, fwrite(line, length, 1, file) == 1)                                                                 \
    WRITER(fwrite_unlocked, fwrite_unlocked(line, 1, length, file) == 11)                                              \
    WRITER(fputs, fputs(text, file) >= 0)                                                                              \
    WRITER(fprintf, fprintf(file, "%10ld\n", at) == 11)                                                                \
    WRITER(vfprintf, print_list(file, "%10ld\n", at) == 11)                                                            \
    WRITER(fputc, EACH_CHARACTER(fputc(*next, file)))                                                                  \
    WRITER(putc_unlocked, EACH_CHARACTER(putc_unlocked(*next, file)))                                                  \
    WRITER(mixed_output, fprintf(file, "%9ld", at) == 9 && putc_unlocked(' ', file) && putc_unlocked('\n', file) &&    \
                             (at % 1100 || fflush(at % 2200 ? file : NULL) == 0))                                      \
    READER(read, read(fd, got, seven) > 0)                                                                             \
    READER(pread, pread(fd, got, seven, at) > 0)                                                                       \
    READER(readv, readv(fd, places, 2) > 0)                                                                            \
    READER(preadv, preadv(fd, places, 2, at) > 0)                                                                      \
    READER(preadv2, preadv2(fd, places, 2, at, 0) > 0)                                                                 \
    READER(fread, fread(got, seven, 2, file) == 2)                                                                     \
    READER(fread_unlocked, fread_unlocked(got, 1, seven, file) == 7)                                                   \
    READER(fgets, fgets(got, (int)seven, file))                                                                        \
    READER(getline, getline(&grown, &room, file) > 0)                                                                  \
    READER(getdelim, getdelim(&grown, &room, ' ', file) > 0)                                                           \
    READER(fgetc, fgetc(file) != EOF)                                                                                  \
    READER(getc_unlocked, getc_unlocked(file) != EOF)                                                                  \
    READER(ungetc, ungetc(getc(file), file) != EOF && getc_unlocked(file) != EOF)                                      \
    READER(fscanf, fscanf(file, "%d", &number) == 1)                                                                   \
    READER(mixed_input, getc_unlocked(file) != EOF && fscanf(file, "%d", &number) == 1 && fgets(got, 60, file))

FORMS(WRITES, READS)

static KEEP_FRAME void copies(void) {
    plant("source", line, LINES);
    int from = open("source", O_RDONLY), to = creat("copy", 0600), ends[2];
    CHECK(pipe(ends) == 0 && sendfile(to, from, NULL, 1000) == 1000);
    CHECK(splice(from, NULL, ends[1], NULL, 500, 0) == 500 && splice(ends[0], NULL, to, NULL, 500, 0) == 500);
    while (copy_file_range(from, NULL, to, NULL, 4000, 0) > 0 || sendfile(to, from, NULL, 4000) > 0) continue;
}

static KEEP_FRAME void failures(void) {
    int full = open("/dev/full", O_WRONLY);
    CHECK(write(full, line, length) == -1 && errno == ENOSPC && read(full, got, seven) == -1 && errno == EBADF);
    CHECK(open("absent", O_RDONLY) == -1 && errno == ENOENT && write(999, line, length) == -1 && errno == EBADF);
    FILE *memory = open_memstream(&grown, &room);
    CHECK(fputs(text, memory) >= 0 && fclose(memory) == 0);
}

/* It is left open, with bytes in its buffer that no call has seen. */
static KEEP_FRAME void to_stdout(void) {
    CHECK(freopen("stdout", "w", stdout) && puts(text) >= 0 && printf("%d\n", number) > 0 && putchar('x') == 'x');
    EACH_CHARACTER(putchar_unlocked(*next));
}

int main(void) {
#define CALL(name, statement) with_##name();
    FORMS(CALL, CALL)
    copies();
    failures();
    to_stdout();
    return 0;
}
