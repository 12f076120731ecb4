/* stdio, whose own reads and writes stay inside glibc where no wrapper sees them. docs/usage.md lists these for users.
 */
#include <stdarg.h>
#include <stdio.h>

#include "core/stdio_buffer.h"
#include "waits/wrapper.h"

#define SIZE(count, each) ((size_t)(count) * (size_t)(each))

BLOCKS_UNLESS(fgetc, has_input(a, 1))
BLOCKS_UNLESS(getc, has_input(a, 1))
BLOCKS_UNLESS(_IO_getc, has_input(a, 1))
BLOCKS_UNLESS(getchar, has_input((long)stdin, 1))
BLOCKS_UNLESS(fgetc_unlocked, has_input(a, 1))
BLOCKS_UNLESS(getc_unlocked, has_input(a, 1))
BLOCKS_UNLESS(getchar_unlocked, has_input((long)stdin, 1))
BLOCKS_UNLESS(__fgets_unlocked_chk, has_input(d, (size_t)(int)c))
BLOCKS_UNLESS(fgets, has_input(c, (size_t)(int)b))
BLOCKS_UNLESS(fgets_unlocked, has_input(c, (size_t)(int)b))
BLOCKS_UNLESS(__fgets_chk, has_input(d, (size_t)(int)c))
BLOCKS_UNLESS(fread, has_input(d, SIZE(b, c)))
BLOCKS_UNLESS(fread_unlocked, has_input(d, SIZE(b, c)))
BLOCKS_UNLESS(__fread_chk, has_input(e, SIZE(c, d)))
BLOCKS_UNLESS(__fread_unlocked_chk, has_input(e, SIZE(c, d)))

BLOCKS_UNLESS(fputc, has_room(b, 1))
BLOCKS_UNLESS(putc, has_room(b, 1))
BLOCKS_UNLESS(_IO_putc, has_room(b, 1))
BLOCKS_UNLESS(putchar, has_room((long)stdout, 1))
BLOCKS_UNLESS(fputc_unlocked, has_room(b, 1))
BLOCKS_UNLESS(putc_unlocked, has_room(b, 1))
BLOCKS_UNLESS(putchar_unlocked, has_room((long)stdout, 1))
BLOCKS_UNLESS(fwrite, has_room(d, SIZE(b, c)))
BLOCKS_UNLESS(fwrite_unlocked, has_room(d, SIZE(b, c)))

/* clang-format off */
/* The inline forms of getc and putc call the first two when the buffer runs out. */
BLOCKS(__uflow) BLOCKS(__overflow) BLOCKS(getline) BLOCKS(getdelim) BLOCKS(__getdelim)
BLOCKS(puts) BLOCKS(fputs) BLOCKS(fputs_unlocked) BLOCKS(fflush) BLOCKS(fflush_unlocked) BLOCKS(flockfile)
BLOCKS(fopen) BLOCKS(fopen64) BLOCKS(fclose) BLOCKS(pclose)
BLOCKS(fgetwc) BLOCKS(getwc) BLOCKS(fgetws) BLOCKS(fputwc) BLOCKS(putwc) BLOCKS(fputws)

/* A formatting function and its va_list twin. `last` is the last of the parameters, and the rest are their names. */
#define FORMATS(name, twin, parameters, last, ...)                                                                     \
    BLOCKS(twin)                                                                                                       \
    WRAPS(name);                                                                                                       \
    GLIBC_WRAPPER(int, name, UNPACK parameters, ...) {                                                                       \
        va_list rest;                                                                                                  \
        va_start(rest, last);                                                                                          \
        int (*real)(UNPACK parameters, va_list) = real_address(&real_##twin);                                          \
        int result = (int)INSIDE(name, real(__VA_ARGS__, rest));                                                       \
        va_end(rest);                                                                                                  \
        return result;                                                                                                 \
    }
#define FORMATS_1(name, twin) FORMATS(name, twin, (long a), a, a)
#define FORMATS_2(name, twin) FORMATS(name, twin, (long a, long b), b, a, b)
#define FORMATS_3(name, twin) FORMATS(name, twin, (long a, long b, long c), c, a, b, c)

FORMATS_1(printf, vprintf) FORMATS_2(fprintf, vfprintf) FORMATS_2(dprintf, vdprintf)
FORMATS_2(__printf_chk, __vprintf_chk) FORMATS_3(__fprintf_chk, __vfprintf_chk)
FORMATS_1(wprintf, vwprintf) FORMATS_2(fwprintf, vfwprintf)
FORMATS_3(__dprintf_chk, __vdprintf_chk) FORMATS_2(__wprintf_chk, __vwprintf_chk)
FORMATS_3(__fwprintf_chk, __vfwprintf_chk)
FORMATS_1(scanf, vscanf) FORMATS_2(fscanf, vfscanf)
FORMATS_1(__isoc99_scanf, __isoc99_vscanf) FORMATS_2(__isoc99_fscanf, __isoc99_vfscanf)
FORMATS_1(__isoc23_scanf, __isoc23_vscanf) FORMATS_2(__isoc23_fscanf, __isoc23_vfscanf)
    /* clang-format on */
