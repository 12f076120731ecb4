/* Looks into a stdio stream, at the fields that glibc's inline functions and C++ library have made part of its ABI.
 * Nothing here takes the stream's lock, so another thread may have changed the answer. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

enum { STREAM_UNBUFFERED = 0x2, STREAM_IN_BACKUP = 0x100, STREAM_LINE_BUFFERED = 0x200, STREAM_IS_FILE = 0x2000 };

/* Negative for a stream in memory, or with functions of the program's own. */
static inline int stdio_descriptor(const FILE *file) { return file->_flags & STREAM_IS_FILE ? file->_fileno : -1; }

static inline size_t stdio_span(const char *start, const char *end) { return start < end ? (size_t)(end - start) : 0; }

static inline size_t stdio_unread(const FILE *file) {
    return stdio_span(file->_IO_read_ptr, file->_IO_read_end) +
           (file->_flags & STREAM_IN_BACKUP ? stdio_span(file->_IO_save_base, file->_IO_save_end) : 0);
}

static inline size_t stdio_unwritten(const FILE *file) { return stdio_span(file->_IO_write_base, file->_IO_write_ptr); }

/* Whether a call for so many bytes needs no system call. */
static inline bool has_input(long stream, size_t bytes) {
    const FILE *file = (const FILE *)stream;
    return file && bytes - 1 < stdio_span(file->_IO_read_ptr, file->_IO_read_end);
}

static inline bool has_room(long stream, size_t bytes) {
    const FILE *file = (const FILE *)stream;
    return file && bytes - 1 < stdio_span(file->_IO_write_ptr, file->_IO_write_end);
}
