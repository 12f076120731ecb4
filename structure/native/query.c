// Joins ranges of code with the addresses that were asked for.
#include "decoder.h"

static size_t first_not_below(struct query *query, uint64_t address) {
    // Consecutive ranges are mostly adjacent, so the last answer is usually still right.
    size_t low = 0, high = query->count, hint = query->hint;
    if (hint > 0 && query->addresses[hint - 1] >= address)
        high = hint - 1;
    else if (hint < high && query->addresses[hint] < address)
        low = hint + 1;
    else
        return hint;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (query->addresses[middle] < address)
            low = middle + 1;
        else
            high = middle;
    }
    query->hint = low;
    return low;
}

static void add_boundary(struct hs_dwarf *dwarf, uint64_t address) {
    size_t count = dwarf->boundaries.count;
    if (count && ITEMS(dwarf->boundaries, uint64_t)[count - 1] == address) return;
    uint64_t *boundary = APPEND(dwarf, &dwarf->boundaries, uint64_t);
    if (boundary) *boundary = address;
}

// Without a query nothing is hit, and the range's ends are kept as boundaries.
struct hits hits_in(struct hs_dwarf *dwarf, struct query *query, struct hs_range range) {
    struct hits hits = {0};
    if (range.start >= range.end) return hits;
    if (!query) {
        add_boundary(dwarf, range.start);
        add_boundary(dwarf, range.end);
        return hits;
    }
    hits.next = first_not_below(query, range.start);
    hits.end = first_not_below(query, range.end);
    return spend(dwarf, hits.end - hits.next) ? hits : (struct hits){0};
}

// Whether the unit holds an unanswered address. Its own ranges tell, because clang emits no .debug_aranges.
bool holds_any(struct hs_dwarf *dwarf, const struct unit *unit, struct query *query) {
    struct ranges ranges = ranges_of(dwarf, unit, &unit->root);
    for (struct hs_range range; ranges_next(&ranges, &range);) {
        if (!query) return true;
        for (struct hits hits = hits_in(dwarf, query, range); hits.next < hits.end; hits.next++)
            if (!query->locations || query->locations[hits.next].unit == 0) return true;
    }
    return false;
}

// Several units describe the one copy of an inline function that the linker kept. It kept the first unit's.
struct hs_location *claim_next(const struct query *query, struct hits *hits) {
    while (hits->next < hits->end) {
        struct hs_location *location = &query->locations[hits->next++];
        if (location->unit == 0) location->unit = query->unit;
        if (location->unit == query->unit) return location;
    }
    return NULL;
}
