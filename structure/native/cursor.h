// The only way to read a binary's bytes. A read past the end yields zero and leaves the cursor failed and exhausted,
// so callers need to check only once for a whole record.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

#include "exports.h"

struct cursor {
    const uint8_t *data;
    uint64_t position, end; // offsets into the section; position <= end
    bool failed;
};

static inline void cursor_fail(struct cursor *cursor) {
    cursor->position = cursor->end;
    cursor->failed = true;
}

static inline uint64_t cursor_left(const struct cursor *cursor) { return cursor->end - cursor->position; }

static inline bool cursor_skip(struct cursor *cursor, uint64_t bytes) {
    if (bytes > cursor_left(cursor)) {
        cursor_fail(cursor);
        return false;
    }
    cursor->position += bytes;
    return true;
}

static inline struct cursor cursor_at(struct hs_bytes section, uint64_t offset) {
    struct cursor cursor = {.data = section.data, .end = section.size};
    cursor_skip(&cursor, offset);
    return cursor;
}

// Steps over the next bytes, and returns a cursor that is confined to them.
static inline struct cursor cursor_take(struct cursor *cursor, uint64_t bytes) {
    struct cursor part = *cursor;
    if (cursor_skip(cursor, bytes))
        part.end = cursor->position;
    else
        cursor_fail(&part);
    return part;
}

// Little-endian; of a number wider than eight bytes, the low eight.
static inline uint64_t read_fixed(struct cursor *cursor, unsigned bytes) {
    uint64_t start = cursor->position, value = 0;
    if (!cursor_skip(cursor, bytes)) return 0;
    for (unsigned i = bytes; i > 0; i--) value = value << 8 | cursor->data[start + i - 1];
    return value;
}

static inline uint8_t read_byte(struct cursor *cursor) { return (uint8_t)read_fixed(cursor, 1); }

// Signed numbers are returned in two's complement, so that arithmetic on them wraps and never overflows.
static inline uint64_t sign_extend(uint64_t value, unsigned bits) {
    if (bits >= 64) return value;
    uint64_t sign = UINT64_C(1) << (bits - 1);
    return (value ^ sign) - sign;
}

static inline uint64_t read_leb(struct cursor *cursor, bool is_signed) {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = read_byte(cursor);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) return is_signed ? sign_extend(value, shift + 7) : value;
    }
    cursor_fail(cursor);
    return 0;
}

static inline uint64_t read_uleb(struct cursor *cursor) { return read_leb(cursor, false); }
static inline uint64_t read_sleb(struct cursor *cursor) { return read_leb(cursor, true); }

enum { MAX_STRING_BYTES = 1 << 20 };

// NULL if the string is too long, or does not end inside the cursor's bytes.
static inline const char *read_string(struct cursor *cursor) {
    uint64_t limit = cursor_left(cursor) < MAX_STRING_BYTES ? cursor_left(cursor) : MAX_STRING_BYTES;
    const uint8_t *end = limit ? memchr(cursor->data + cursor->position, 0, limit) : NULL;
    if (!end) {
        cursor_fail(cursor);
        return NULL;
    }
    const char *text = (const char *)cursor->data + cursor->position;
    cursor->position = (uint64_t)(end - cursor->data) + 1;
    return text;
}

// Takes a record that starts with its length, whose encoding also tells the size of the offsets inside it.
static inline struct cursor cursor_take_record(struct cursor *cursor, uint8_t *offset_size) {
    uint64_t length = read_fixed(cursor, 4);
    *offset_size = length == UINT32_MAX ? 8 : 4;
    if (length == UINT32_MAX) length = read_fixed(cursor, 8);
    return cursor_take(cursor, length);
}
