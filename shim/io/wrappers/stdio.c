/* stdio, whose own reads and writes stay inside glibc. So bytes count as the program hands them over or gets them, and
 * none counts twice. docs/io.md lists these for users. */
#include <stdarg.h>
#include <string.h>

#include "io/wrappers/wrapper.h"

enum { MOST_QUICK_BYTES = 64 };

static inline enum io_pace pace_of(enum io_role role, long stream, size_t bytes) {
    bool is_in_buffer = role == IO_READS ? has_input(stream, bytes) : has_room(stream, bytes);
    return is_in_buffer && bytes <= MOST_QUICK_BYTES ? IO_QUICK : IO_TIMED;
}

#define STDIN ((long)stdin)
#define STDOUT ((long)stdout)
#define UNLESS_EOF(bytes) ((int)result == EOF ? -1 : (long)(bytes))
#define ON_STREAM(name, role, stream, outcome) WRAPPER(name, role, IO_TIMED, on_stream(stream), outcome)
#define CHARACTER(name, role, stream) WRAPPER(name, role, pace_of(role, stream, 1), on_stream(stream), UNLESS_EOF(1))

/* A line may hold zero bytes. Only the last one of a file can end without a newline and with room to spare. */
static long line_bytes(const char *line, int room, FILE *stream) {
    if (!line) return -1;
    if (stream->_flags & (_IO_EOF_SEEN | _IO_ERR_SEEN)) return (long)strlen(line);
    const char *newline = memchr(line, '\n', (size_t)room - 1);
    return newline ? newline + 1 - line : room - 1;
}

#define LINE(name, room, stream)                                                                                       \
    ON_STREAM(name, IO_READS, stream, line_bytes((char *)result, (int)room, (FILE *)stream))

/* Asks for single bytes in place of items, since a short count of items hides the part of one that was moved too. */
#define ITEMS(name, role, size, count, stream)                                                                         \
    WRAPS(name);                                                                                                       \
    GLIBC_WRAPPER(long, name, PLAIN_PARAMETERS) {                                                                      \
        size_t each = (size_t)size, items = (size_t)count, bytes;                                                      \
        if (__builtin_mul_overflow(each, items, &bytes) || !bytes) return PLAIN_CALL(name);                            \
        size = 1, count = (long)bytes;                                                                                 \
        size_t moved =                                                                                                 \
            MEASURED(name, role, pace_of(role, stream, bytes), on_stream(stream), PLAIN_CALL(name), result);           \
        return (long)(moved == bytes ? items : moved / each);                                                          \
    }

/* A formatting function and its va_list twin. `last` is the last of the parameters, and the rest are their names. */
#define FORMATS(name, twin, role, target, parameters, last, ...)                                                       \
    WRAPPER(twin, role, IO_TIMED, target, (int)result)                                                                 \
    WRAPS(name);                                                                                                       \
    GLIBC_WRAPPER(int, name, UNPACK parameters, ...) {                                                                 \
        va_list rest;                                                                                                  \
        va_start(rest, last);                                                                                          \
        int (*real)(UNPACK parameters, va_list) = real_address(&real_##twin);                                          \
        int count = (int)MEASURED(name, role, IO_TIMED, target, real(__VA_ARGS__, rest), result);                      \
        va_end(rest);                                                                                                  \
        return count;                                                                                                  \
    }
#define FORMATS_1(name, twin, role, target) FORMATS(name, twin, role, target, (long a), a, a)
#define FORMATS_2(name, twin, role, target) FORMATS(name, twin, role, target, (long a, long b), b, a, b)
#define FORMATS_3(name, twin, role, target) FORMATS(name, twin, role, target, (long a, long b, long c), c, a, b, c)

#define OPENED (result ? stdio_descriptor((FILE *)result) : -1)
#define OPENS(name) WRAPPER(name, IO_OPENS, IO_TIMED, on_descriptor(-1), OPENED)
#define REOPENS(name) ON_STREAM(name, IO_REOPENS, c, OPENED)
#define CLOSES(name) ON_STREAM(name, IO_CLOSES, a, 0)
#define SEEKS(name) ON_STREAM(name, IO_SEEKS, a, (int)result)

/* clang-format off */
CHARACTER(fgetc, IO_READS, a) CHARACTER(getc, IO_READS, a) CHARACTER(_IO_getc, IO_READS, a)
CHARACTER(fgetc_unlocked, IO_READS, a) CHARACTER(getc_unlocked, IO_READS, a)
CHARACTER(getchar, IO_READS, STDIN) CHARACTER(getchar_unlocked, IO_READS, STDIN)
CHARACTER(fputc, IO_WRITES, b) CHARACTER(putc, IO_WRITES, b) CHARACTER(_IO_putc, IO_WRITES, b)
CHARACTER(fputc_unlocked, IO_WRITES, b) CHARACTER(putc_unlocked, IO_WRITES, b)
CHARACTER(putchar, IO_WRITES, STDOUT) CHARACTER(putchar_unlocked, IO_WRITES, STDOUT)

WRAPPER(__uflow, IO_READS, IO_BEHIND_MACRO, on_stream(a), UNLESS_EOF(1))
WRAPPER(__overflow, IO_WRITES, IO_BEHIND_MACRO, on_stream(a), UNLESS_EOF((int)b != EOF))
WRAPPER(ungetc, IO_PUSHES_BACK, IO_QUICK, on_stream(b), UNLESS_EOF(0))

ITEMS(fread, IO_READS, b, c, d) ITEMS(fread_unlocked, IO_READS, b, c, d)
ITEMS(__fread_chk, IO_READS, c, d, e) ITEMS(__fread_unlocked_chk, IO_READS, c, d, e)
ITEMS(fwrite, IO_WRITES, b, c, d) ITEMS(fwrite_unlocked, IO_WRITES, b, c, d)

LINE(fgets, b, c) LINE(fgets_unlocked, b, c) LINE(__fgets_chk, c, d) LINE(__fgets_unlocked_chk, c, d)
ON_STREAM(getline, IO_READS, c, result) ON_STREAM(getdelim, IO_READS, d, result)
ON_STREAM(__getdelim, IO_READS, d, result)
ON_STREAM(fputs, IO_WRITES, b, UNLESS_EOF(strlen((char *)a)))
ON_STREAM(fputs_unlocked, IO_WRITES, b, UNLESS_EOF(strlen((char *)a)))
ON_STREAM(puts, IO_WRITES, STDOUT, UNLESS_EOF(strlen((char *)a) + 1))

FORMATS_1(printf, vprintf, IO_WRITES, on_stream(STDOUT))
FORMATS_2(__printf_chk, __vprintf_chk, IO_WRITES, on_stream(STDOUT))
FORMATS_2(fprintf, vfprintf, IO_WRITES, on_stream(a))
FORMATS_3(__fprintf_chk, __vfprintf_chk, IO_WRITES, on_stream(a))
FORMATS_2(dprintf, vdprintf, IO_WRITES, on_descriptor(a))
FORMATS_3(__dprintf_chk, __vdprintf_chk, IO_WRITES, on_descriptor(a))
FORMATS_1(scanf, vscanf, IO_SCANS, on_stream(STDIN))
FORMATS_1(__isoc99_scanf, __isoc99_vscanf, IO_SCANS, on_stream(STDIN))
FORMATS_1(__isoc23_scanf, __isoc23_vscanf, IO_SCANS, on_stream(STDIN))
FORMATS_2(fscanf, vfscanf, IO_SCANS, on_stream(a))
FORMATS_2(__isoc99_fscanf, __isoc99_vfscanf, IO_SCANS, on_stream(a))
FORMATS_2(__isoc23_fscanf, __isoc23_vfscanf, IO_SCANS, on_stream(a))

OPENS(fopen) OPENS(fopen64) OPENS(tmpfile) OPENS(tmpfile64)
REOPENS(freopen) REOPENS(freopen64) CLOSES(fclose) CLOSES(pclose)
ON_STREAM(fflush, IO_FLUSHES, a, 0) ON_STREAM(fflush_unlocked, IO_FLUSHES, a, 0)
SEEKS(fseek) SEEKS(fseeko) SEEKS(fseeko64) SEEKS(fsetpos) SEEKS(fsetpos64) ON_STREAM(rewind, IO_SEEKS, a, 0)
    /* clang-format on */
