/* A thread's open regions, and the accounts of its visits, which runtime/regions.py reads. The thread is claimed, and
 * everything here may run in a signal handler.
 *
 * Time goes to the innermost region alone. Where a visit belongs in the tree is known only at its end, since helpers
 * that opened it return meanwhile. Until then it is accounted for under the whole path that opened it. */
#pragma once

#include "core/quick_clock.h"
#include "core/thread.h"
#include "regions/levels.h"
#include "regions/ranges.h"

/* What a begin or an end at one context comes to. */
struct spot {
    uint64_t key;
    uint32_t context; /* whose frame is the region; 0 if there was no room */
    struct hs_value *account;
    const struct opening *opening; /* for a begin */
};

struct visit {
    const void *family;  /* whose calls may end it; NULL for a range */
    struct range *range; /* or NULL */
    uint32_t context;
    struct hs_value *account;
    uint64_t start_ns, start_measured_ns;
    uint64_t own_ns; /* what it has in its account */
    uint64_t outer_variant;
    bool began_measured;
};

enum { KNOWN_SPOTS = 1024, SPOT_PROBES = 8 };

struct visits {
    size_t depth;
    size_t unrecorded; /* open beyond the limit of depth */
    size_t inherited;  /* open in the parent when it forked */
    uint64_t variant;
    uint64_t measured_ns; /* time is accounted for up to here */
    bool has_ranges;
    const struct opening *opening; /* of the last begin that was unwound */
    struct quick_clock clock;
    struct trace events;
    struct level levels[HS_MOST_OPEN_REGIONS];
    struct visit open[HS_MOST_OPEN_REGIONS];
    struct spot spots[KNOWN_SPOTS + SPOT_PROBES];
};

enum mistake { ENDED_UNOPENED, ENDED_OUT_OF_ORDER, TOO_DEEP };

void visits_note(struct thread *thread, enum mistake mistake, struct label *name);

/* The depth must be under its limit. */
void visit_begin(struct thread *thread, struct visits *self, struct label *name, struct visit visit,
                 const void *call_site);

void visit_end(struct thread *thread, struct visits *self, size_t index, const void *call_site);

/* Ends the ranges that other threads have stopped, where they were opened. */
void visits_end_stopped(struct thread *thread, struct visits *self);

/* These two need signals blocked. The first brings the accounts up to date. */
void visits_settle(struct thread *thread, struct visits *self);
void visits_stop(struct thread *thread, struct visits *self);
