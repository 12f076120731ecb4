/* The records of named regions. Like shim/records.h, cffi reads this file too. */

enum hs_region_limits {
    HS_MOST_OPEN_REGIONS = 128, /* on one thread */
    HS_MOST_REGION_NAMES = 10000,
    HS_LONGEST_REGION_NAME = 255, /* bytes */
};

/* A visit's end has its duration, which is never 0. Its begin has none, and counts only if there is no end. */
struct hs_region_event {
    uint64_t time_ns;
    uint64_t duration_ns;
    uint64_t context;
};
