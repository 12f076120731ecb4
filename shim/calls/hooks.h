/* Between the core and libhpcscope-calls.so, which has the hooks that -finstrument-functions calls. Everything here may
 * run in a signal handler. */
#pragma once

#include "core/sys.h"

enum { EXCLUDED_SLOTS = 1 << 18, EXCLUDED_PROBES = 32 };

/* The addresses of functions that the filter was found to exclude. The core fills it in, and the hooks read it. */
struct excluded_functions {
    uintptr_t slots[EXCLUDED_SLOTS + EXCLUDED_PROBES];
};

/* NULL without a filter, since it would weigh on programs that lock their memory. */
extern EXPORT struct excluded_functions *hpcscope_excluded_functions;

/* Nearby code shares pages. */
static inline uintptr_t *excluded_home(struct excluded_functions *table, uintptr_t function) {
    return &table->slots[((function >> 4) + (function >> 22) * 40503) % EXCLUDED_SLOTS];
}

/* The slot that holds the function, or else a free one, or else the last one tried. */
static inline uintptr_t *excluded_slot(struct excluded_functions *table, uintptr_t function) {
    uintptr_t *slot = excluded_home(table, function);
    for (const uintptr_t *last = slot + EXCLUDED_PROBES - 1; slot < last; slot++) {
        uintptr_t found = __atomic_load_n(slot, __ATOMIC_RELAXED);
        if (__builtin_expect(found == function || !found, 1)) break;
    }
    return slot;
}

static inline bool excluded_holds(struct excluded_functions *table, uintptr_t function) {
    return __builtin_expect(LOAD(*excluded_home(table, function)) == function, 1) ||
           LOAD(*excluded_slot(table, function)) == function;
}

/* After the compiler's two arguments come the registers that the hook returns with. */
EXPORT void hpcscope_calls_enter(uintptr_t function, uintptr_t call_site, uintptr_t pc, uintptr_t sp, uintptr_t fp);
EXPORT void hpcscope_calls_exit(uintptr_t function, uintptr_t call_site, uintptr_t pc, uintptr_t sp);
