// What each architecture provides. The loops are in assembly, so that no compiler or flag can change their speed.
#pragma once

#include <stddef.h>

#pragma GCC visibility push(default)
#include "api.h"
#pragma GCC visibility pop

// A stream takes a multiple of this many vectors from each array.
#define VECTORS_IN_STEP 4

typedef void arithmetic_loop(size_t steps);
typedef void stream_loop(const char *first, const char *second, char *third, size_t bytes);

struct loops {
    struct hs_peak_processor processor;
    int instructions_in_step; // of arithmetic; enough independent ones to hide their latency
    arithmetic_loop *scalar, *vector;
    stream_loop *read, *triad;
};

// The widest that this processor and its kernel allow.
struct loops widest_loops(void);
