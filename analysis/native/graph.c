#include <math.h>
#include <stdint.h>

#pragma GCC visibility push(default)
#include "api.h"
#pragma GCC visibility pop

void hs_mark_chain(const int64_t *next, int64_t first, uint8_t *marked) {
    for (int64_t link = first; link >= 0 && !marked[link]; link = next[link]) marked[link] = 1;
}

static double later(double one, double other) { return one > other ? one : other; }

static double shift_after(const struct hs_replay *replay, int64_t gate) { return gate < 0 ? 0 : replay->shift[gate]; }

static double source_time(const struct hs_replay *replay, int64_t source) {
    int64_t gate = replay->source_gate[source];
    if (replay->ends_wait[source] && !isnan(replay->shift[gate + 1]))
        return replay->gate_work[gate + 1] + replay->shift[gate + 1];
    return replay->source_work[source] + shift_after(replay, gate);
}

static double meeting_time(const struct hs_replay *replay, int32_t meeting) {
    double *time = &replay->meeting_time[meeting];
    if (isnan(*time)) {
        *time = -INFINITY;
        for (int64_t source = replay->first_source[meeting]; source < replay->first_source[meeting + 1]; source++)
            *time = later(*time, source_time(replay, source));
    }
    return *time;
}

void hs_replay(const struct hs_replay *replay) {
    for (int64_t step = 0; step < replay->gate_count; step++) {
        int64_t gate = replay->order[step];
        double shift = replay->starts_lane[gate] ? -INFINITY : shift_after(replay, gate - 1);
        for (int64_t need = replay->first_need[gate]; need < replay->first_need[gate + 1]; need++) {
            int32_t meeting = replay->meeting[need];
            double time = meeting < 0 ? source_time(replay, need) : meeting_time(replay, meeting);
            shift = later(shift, time - replay->gate_work[gate]);
        }
        replay->shift[gate] = shift;
    }
}
