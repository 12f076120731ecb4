// Loops that show how fast a core can calculate and move data. cffi reads this file, so it has no includes or guards.
// Any thread may call these, but no signal handler.

enum hs_peak_loop {
    HS_PEAK_SCALAR, // arithmetic on single doubles
    HS_PEAK_VECTOR, // arithmetic on the widest vectors of doubles
    HS_PEAK_READ,   // loads from three arrays
    HS_PEAK_TRIAD   // loads from two arrays, and stores to a third
};

struct hs_peak_processor {
    const char *name; // of the instructions that the loops use
    int vector_bits;
    int fuses; // whether one instruction multiplies and adds
};

struct hs_peak_processor hs_peak_processor(void);

// Runs a loop for at least that long, and gives its operations or bytes for each second of the thread's CPU time.
// The arrays lie in `memory`, which must have been written to, and must hold at least 8 KiB.
double hs_peak_rate(enum hs_peak_loop loop, char *memory, size_t bytes, double seconds);
