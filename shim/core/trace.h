/* A series of packed records of one kind, in any order of time. Everything here may run in a signal handler. */
#pragma once

#include "core/store.h"

struct trace {
    struct stream stream;
    uint64_t last_time;
};

/* Appends a record that consists of uint64_t fields, the first being its time. Returns false if there is no room. */
bool trace_append(struct trace *trace, enum hs_block_kind kind, uint32_t thread, const void *record, size_t bytes);
