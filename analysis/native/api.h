// The loops of the wait-state analysis in which each step needs the one before. cffi reads this file too, so it has no
// includes, guards or attributes. Every index must be in range, or -1 where that is allowed.

// Marks `first`, `next[first]` and so on, until -1 or one that is marked already.
void hs_mark_chain(const int64_t *next, int64_t first, uint8_t *marked);

// A position is reached at its work plus the shift of the last gate before it. A gate raises the shift as far as it
// must to be released no sooner than its sources are reached.
struct hs_replay {
    int64_t gate_count;
    const int64_t *order;        // of the gates, such that each comes after all that it rests on
    const uint8_t *starts_lane;  // or else the gate before it, if any, is on its lane
    const double *gate_work;     // up to its release
    const int64_t *first_need;   // of each gate, and the number of needs
    const int32_t *meeting;      // of each need; -1 if its one source is the one with its own index
    const int64_t *first_source; // of each meeting, and the number of sources
    const int64_t *source_gate;  // the last one before it, or -1
    const uint8_t *ends_wait;    // whether it lies at the very release of the gate after that
    const double *source_work;
    double *meeting_time; // NaN at first
    double *shift;        // the result, for each gate; NaN at first
};

void hs_replay(const struct hs_replay *replay);
