#include "core/trace.h"

bool trace_advance(struct trace *trace, enum hs_block_kind kind, uint32_t thread, size_t bytes, uint64_t time) {
    if (!stream_advance(&trace->stream, kind, thread, bytes)) return false;
    trace->stream.block->base = trace->last_time = time;
    return true;
}
