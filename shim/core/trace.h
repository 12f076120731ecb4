/* A series of packed records of one kind, in any order of time. Everything here may run in a signal handler. */
#pragma once

#include "core/store.h"

struct trace {
    struct stream stream;
    uint64_t last_time;
};

/* Moves on to a block whose times count from `time`. */
bool trace_advance(struct trace *trace, enum hs_block_kind kind, uint32_t thread, size_t bytes, uint64_t time);

static inline uint8_t *trace_pack(uint8_t *end, uint64_t number) {
    for (; __builtin_expect(number >= 0x80, 0); number >>= 7) *end++ = (uint8_t)(number | 0x80);
    *end++ = (uint8_t)number;
    return end;
}

/* Appends a record that consists of uint64_t fields, the first being its time. Returns false if there is no room. */
static inline __attribute__((always_inline)) bool trace_append(struct trace *trace, enum hs_block_kind kind,
                                                               uint32_t thread, const void *record, size_t bytes) {
    enum { LONGEST_NUMBER = 10 };
    const uint64_t *fields = record;
    size_t count = bytes / sizeof *fields, most_bytes = count * LONGEST_NUMBER;
    if (block_room(trace->stream.block) < most_bytes && !trace_advance(trace, kind, thread, most_bytes, fields[0]))
        return false;
    struct hs_block *block = trace->stream.block;
    int64_t step = (int64_t)(fields[0] - trace->last_time);
    trace->last_time = fields[0];
    uint8_t *start = block_end(block), *end = trace_pack(start, (uint64_t)step << 1 ^ (uint64_t)(step >> 63));
#pragma GCC unroll 8
    for (size_t i = 1; i < count; i++) end = trace_pack(end, fields[i]);
    block_commit(block, (size_t)(end - start));
    return true;
}
