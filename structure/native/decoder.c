// The decoder's life cycle, and its passes over the units.
#include "decoder.h"

#include <stdlib.h>

// Each pass gets a fresh allowance of work.
static void allow_steps(struct hs_dwarf *dwarf, uint64_t addresses) {
    const struct hs_dwarf_sections *all = &dwarf->sections;
    uint64_t bytes = all->info.size + all->abbrev.size + all->line.size + all->ranges.size + all->rnglists.size;
    dwarf->steps_left = bytes * STEPS_PER_INPUT_BYTE + addresses * STEPS_PER_ADDRESS;
}

struct hs_dwarf *hs_dwarf_open(const struct hs_dwarf_sections *sections, uint64_t code_start, uint64_t code_end) {
    struct hs_dwarf *dwarf = calloc(1, sizeof *dwarf);
    if (!dwarf) return NULL;
    *dwarf = (struct hs_dwarf){.sections = *sections, .code_start = code_start, .code_end = code_end};
    allow_steps(dwarf, 0);
    load_units(dwarf);
    return dwarf;
}

void hs_dwarf_close(struct hs_dwarf *dwarf) {
    for (size_t i = 0; i < dwarf->units.count; i++) {
        free(ITEMS(dwarf->units, struct unit)[i].lines.files.items);
        free(ITEMS(dwarf->units, struct unit)[i].containers.items);
    }
    free(dwarf->units.items);
    free(dwarf->abbreviations.items);
    free(dwarf->scopes.items);
    free(dwarf->files.items);
    free(dwarf->boundaries.items);
    free(dwarf);
}

// Units are found by their own ranges, because clang emits no .debug_aranges.
static bool is_wanted(struct hs_dwarf *dwarf, const struct unit *unit, struct query *query) {
    struct ranges ranges = ranges_of(dwarf, unit, &unit->root);
    for (struct hs_range range; ranges_next(&ranges, &range);) {
        if (!query) return true;
        for (struct hits hits = hits_in(dwarf, query, range); hits.next < hits.end; hits.next++)
            if (query->locations[hits.next].unit == 0) return true;
    }
    return false;
}

static void visit_units(struct hs_dwarf *dwarf, struct query *query) {
    allow_steps(dwarf, query ? query->count : 0);
    for (size_t i = 0; i < dwarf->units.count; i++) {
        struct unit *unit = &ITEMS(dwarf->units, struct unit)[i];
        if (!is_wanted(dwarf, unit, query)) continue;
        if (query) query->unit = (int32_t)i + 1;
        visit_lines(dwarf, unit, query);
        visit_scopes(dwarf, unit, query);
    }
}

void hs_dwarf_find_boundaries(struct hs_dwarf *dwarf) { visit_units(dwarf, NULL); }

void hs_dwarf_locate(struct hs_dwarf *dwarf, const uint64_t *addresses, uint64_t count, struct hs_location *locations) {
    for (uint64_t i = 0; i < count; i++) locations[i] = (struct hs_location){.scope = -1, .file = -1};
    visit_units(dwarf, &(struct query){.addresses = addresses, .locations = locations, .count = count});
}

struct hs_dwarf_results hs_dwarf_results(const struct hs_dwarf *dwarf) {
    return (struct hs_dwarf_results){
        .scopes = {dwarf->scopes.items, dwarf->scopes.count * sizeof(struct hs_scope)},
        .files = {dwarf->files.items, dwarf->files.count * sizeof(struct hs_file)},
        .boundaries = {dwarf->boundaries.items, dwarf->boundaries.count * sizeof(uint64_t)},
        .damage = dwarf->damage,
        .has_lines = dwarf->has_lines,
    };
}
