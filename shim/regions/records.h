/* The records of named regions. Like shim/records.h, cffi reads this file too. */

enum hs_region_event_kind { HS_REGION_BEGIN, HS_REGION_END };

struct hs_region_event {
    uint64_t time_ns;
    uint64_t kind; /* enum hs_region_event_kind */
    uint64_t context;
};
