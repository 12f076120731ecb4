// The decoder's life cycle, and its passes over the units.
#include "decoder.h"

#include <stdlib.h>

struct hs_dwarf *hs_dwarf_open(const struct hs_dwarf_sections *sections, const struct hs_dwarf_sections *supplement,
                               uint64_t code_start, uint64_t code_end) {
    struct hs_dwarf *dwarf = calloc(1, sizeof *dwarf);
    if (!dwarf) return NULL;
    *dwarf = (struct hs_dwarf){.code_start = code_start, .code_end = code_end};
    dwarf->binary = load_part(dwarf, sections);
    if (!dwarf->binary) {
        hs_dwarf_close(dwarf);
        return NULL;
    }
    if (supplement) dwarf->supplement = load_part(dwarf, supplement);
    return dwarf;
}

void hs_dwarf_close(struct hs_dwarf *dwarf) {
    free_parts(dwarf);
    free(dwarf->abbreviations.items);
    free(dwarf->scopes.items);
    free(dwarf->files.items);
    free(dwarf->boundaries.items);
    free(dwarf->skeletons.items);
    free(dwarf->functions.items);
    free(dwarf);
}

static void visit_units(struct hs_dwarf *dwarf, struct query *query) {
    allow_steps(dwarf, query ? query->count : 0);
    for (size_t i = 0; i < dwarf->binary->units.count; i++) {
        struct unit *unit = &ITEMS(dwarf->binary->units, struct unit)[i];
        if (!holds_any(dwarf, unit, query)) continue;
        if (query) query->unit = (int32_t)i + 1;
        visit_lines(dwarf, unit, query);
        visit_scopes(dwarf, unit->split ? unit->split : unit, query);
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
        .skeletons = {dwarf->skeletons.items, dwarf->skeletons.count * sizeof(struct hs_skeleton)},
        .functions = {dwarf->functions.items, dwarf->functions.count * sizeof(uint64_t)},
        .damage = dwarf->damage,
        .has_lines = dwarf->has_lines,
    };
}
