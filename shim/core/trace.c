#include "core/trace.h"

enum { LONGEST_NUMBER = 10 };

static uint8_t *pack(uint8_t *end, uint64_t number) {
    for (; number >= 0x80; number >>= 7) *end++ = (uint8_t)(number | 0x80);
    *end++ = (uint8_t)number;
    return end;
}

bool trace_append(struct trace *trace, enum hs_block_kind kind, uint32_t thread, const void *record, size_t bytes) {
    const uint64_t *fields = record;
    size_t count = bytes / sizeof *fields;
    if (block_room(trace->stream.block) < count * LONGEST_NUMBER) {
        if (!stream_advance(&trace->stream, kind, thread, count * LONGEST_NUMBER)) return false;
        trace->stream.block->base = trace->last_time = fields[0];
    }
    int64_t step = (int64_t)(fields[0] - trace->last_time);
    uint8_t *start = block_end(trace->stream.block), *end = pack(start, (uint64_t)step << 1 ^ (uint64_t)(step >> 63));
    for (size_t i = 1; i < count; i++) end = pack(end, fields[i]);
    trace->last_time = fields[0];
    block_commit(trace->stream.block, (size_t)(end - start));
    return true;
}
