/* Puts open regions into call paths. Everything here may run in a signal handler.
 *
 * A region goes where a path parts from the one that opened it, between the two paths' frames at that depth:
 *
 *     opened at    main:5  solve:10  helper:2
 *     now at       main:5  solve:11  exchange:7
 *     gives        main:5  solve:10  halo  solve:11  exchange:7
 *
 * So every call keeps its caller, line and loop. analysis/database/regions.py does the same among inlined frames. */
#pragma once

#include "unwind/unwind.h"

/* A call path without regions. It lives for ever. */
struct opening {
    struct opening *next;
    uint64_t hash;
    size_t count;
    frame frames[]; /* outermost first */
};

struct level {
    struct label *name;
    const struct opening *opening; /* NULL while the path in hand is the one that opens it */
    size_t place;                  /* how many frames came before it in the last path */
};

/* Of the path that the unwinder holds. If memory has run out, one that has nothing in common with any. */
const struct opening *opening_of(const struct unwinder *unwinder);

/* The outermost level comes first. */
void levels_insert(struct unwinder *unwinder, struct level *levels, size_t count);
