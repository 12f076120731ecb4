/* The one way in which the shim parses bytes that it did not write. A read past the end gives zeros and sets `failed`,
 * which stays set, so a parser checks once when it is done. Everything here may run in a signal handler. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct cursor {
    uintptr_t start, position, end;
    bool failed;
};

static inline struct cursor cursor_over(uintptr_t start, size_t bytes) {
    return (struct cursor){start, start, start + bytes, false};
}

static inline size_t cursor_left(const struct cursor *cursor) { return cursor->end - cursor->position; }

static inline void cursor_fail(struct cursor *cursor) {
    cursor->failed = true;
    cursor->position = cursor->end;
}

static inline void cursor_seek(struct cursor *cursor, uintptr_t position) {
    if (cursor->failed || position < cursor->start || position > cursor->end)
        cursor_fail(cursor);
    else
        cursor->position = position;
}

/* Passes over some bytes, and returns a cursor over just those. */
static inline struct cursor cursor_take(struct cursor *cursor, uint64_t bytes) {
    if (bytes > cursor_left(cursor)) cursor_fail(cursor);
    if (cursor->failed) return (struct cursor){.failed = true};
    cursor->position += bytes;
    return cursor_over(cursor->position - bytes, bytes);
}

/* A little-endian integer of up to 8 bytes. */
static inline uint64_t cursor_unsigned(struct cursor *cursor, unsigned bytes) {
    struct cursor field = cursor_take(cursor, bytes);
    uint64_t value = 0;
    for (unsigned i = 0; field.start && i < bytes; i++) value |= (uint64_t)((const uint8_t *)field.start)[i] << 8 * i;
    return value;
}

static inline int64_t sign_extend(uint64_t value, unsigned bits) {
    return bits && bits < 64 ? (int64_t)(value << (64 - bits)) >> (64 - bits) : (int64_t)value;
}

static inline int64_t cursor_signed(struct cursor *cursor, unsigned bytes) {
    return sign_extend(cursor_unsigned(cursor, bytes), 8 * bytes);
}

static inline uint8_t cursor_byte(struct cursor *cursor) { return (uint8_t)cursor_unsigned(cursor, 1); }

static inline uint64_t cursor_leb(struct cursor *cursor, bool is_signed) {
    uint64_t value = 0;
    for (unsigned bits = 0; bits < 64;) {
        uint8_t byte = cursor_byte(cursor);
        value |= (uint64_t)(byte & 0x7f) << bits;
        bits += 7;
        if (!(byte & 0x80)) return is_signed ? (uint64_t)sign_extend(value, bits) : value;
    }
    cursor_fail(cursor);
    return 0;
}

static inline uint64_t cursor_uleb(struct cursor *cursor) { return cursor_leb(cursor, false); }
static inline int64_t cursor_sleb(struct cursor *cursor) { return (int64_t)cursor_leb(cursor, true); }
