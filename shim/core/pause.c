#include "core/pause.h"

#include "cache/simulation.h"
#include "core/place.h"
#include "core/process.h"
#include "core/settings.h"
#include "core/store.h"

enum { PAUSED = 1 };

static uint64_t monotonic_time(uint64_t epoch_ns) {
    return store_header->start_ns + (max_u64(epoch_ns, store_header->start_epoch_ns) - store_header->start_epoch_ns);
}

void pause_init(void) {
    if (store_header->window_end_ns) {
        settings.start_paused = store_header->pause_state & PAUSED;
        return;
    }
    /* A forked child has its parent's state already. */
    if (store_epoch == 1) {
        struct identity parent = identity_of_parent();
        struct hs_file_header header = {0};
        if (place_read(&parent, &header, sizeof header)) settings.start_paused = header.pause_state & PAUSED;
    }
    store_header->window_start_ns = monotonic_time(settings.start_epoch_ns);
    store_header->window_end_ns = settings.end_epoch_ns ? monotonic_time(settings.end_epoch_ns) : INT64_MAX;
    store_header->pause_state = settings.start_paused ? PAUSED : 0;
}

static uint64_t window_ns(uint64_t now) {
    uint64_t start = store_header->window_start_ns;
    return max_u64(min_u64(now, store_header->window_end_ns), start) - start;
}

bool is_measuring(uint64_t now) {
    return !(LOAD(store_header->pause_state) & PAUSED) && now >= store_header->window_start_ns &&
           now < store_header->window_end_ns;
}

uint64_t measured_ns(uint64_t now) {
    uint64_t state = LOAD(store_header->pause_state);
    return state & PAUSED ? state >> 1 : max_u64(window_ns(now), state >> 1) - (state >> 1);
}

static void set_paused(bool paused) {
    if (!process_has_file()) return;
    settings.start_paused = paused; /* for children */
    uint64_t state = LOAD(store_header->pause_state);
    /* The window's time is the measured clock plus its lag, so one subtraction turns either into the other. */
    while ((state & PAUSED) != paused &&
           !__atomic_compare_exchange_n(&store_header->pause_state, &state,
                                        (window_ns(now_ns()) - (state >> 1)) << 1 | paused, false, __ATOMIC_ACQ_REL,
                                        __ATOMIC_ACQUIRE))
        continue;
    if (settings.simulated) simulation_follow();
}

#define SETS_PAUSED(name, paused)                                                                                      \
    EXPORT void name(void);                                                                                            \
    void name(void) { set_paused(paused); }

/* What hpcscope.h calls. */
SETS_PAUSED(hpcscope_measurement_start, false)
SETS_PAUSED(hpcscope_measurement_stop, true)

/* HPCToolkit's names, with their Fortran spellings. */
SETS_PAUSED(hpctoolkit_sampling_start, false)
SETS_PAUSED(hpctoolkit_sampling_start_, false)
SETS_PAUSED(hpctoolkit_sampling_start__, false)
SETS_PAUSED(hpctoolkit_sampling_stop, true)
SETS_PAUSED(hpctoolkit_sampling_stop_, true)
SETS_PAUSED(hpctoolkit_sampling_stop__, true)

EXPORT int hpctoolkit_sampling_is_active(void);
int hpctoolkit_sampling_is_active(void) { return process_has_file() && is_measuring(now_ns()); }
