// Lists the units of each part's .debug_info, reading only the header and the root entry of each.
#include <stdlib.h>

#include "decoder.h"

enum { SPLIT_UNIT_ID_BYTES = 8 };

// False also for type units, which describe no code.
static bool read_header(struct hs_dwarf *dwarf, struct unit *unit) {
    struct cursor *cursor = &unit->entries;
    struct encoding *encoding = &unit->encoding;
    encoding->version = (uint16_t)read_fixed(cursor, 2);
    if (encoding->version < 2 || encoding->version > 5) return report_damage(dwarf, "a unit is not DWARF 2 to 5");
    if (encoding->version == 5) {
        uint8_t type = read_byte(cursor);
        if (type == DW_UT_type || type == DW_UT_split_type) return false;
        encoding->address_size = read_byte(cursor);
        unit->abbreviation_offset = read_fixed(cursor, encoding->offset_size);
        if (type == DW_UT_skeleton || type == DW_UT_split_compile)
            unit->split_id = read_fixed(cursor, SPLIT_UNIT_ID_BYTES);
    } else {
        unit->abbreviation_offset = read_fixed(cursor, encoding->offset_size);
        encoding->address_size = read_byte(cursor);
    }
    if (cursor->failed || encoding->address_size != 8) return report_damage(dwarf, "a unit's header is malformed");
    return true;
}

// dwz and clang's link-time optimiser give long runs of units the same table.
static bool share_abbreviations(struct unit *unit) {
    const struct vector *units = &unit->part->units;
    if (units->count == 0) return false;
    const struct unit *previous = &ITEMS(*units, struct unit)[units->count - 1];
    if (previous->abbreviation_offset != unit->abbreviation_offset ||
        previous->encoding.version != unit->encoding.version ||
        previous->encoding.offset_size != unit->encoding.offset_size)
        return false;
    unit->first_abbreviation = previous->first_abbreviation;
    unit->abbreviation_count = previous->abbreviation_count;
    return true;
}

static bool read_root(struct hs_dwarf *dwarf, struct unit *unit) {
    struct walk walk = walk_from(dwarf, unit, unit->entries.position);
    if (!walk_next(&walk) || !walk_read(&walk, &unit->root)) return false;
    if (unit->root.dwo_id.form) unit->split_id = unit->root.dwo_id.number;
    if (walk.abbreviation->has_code && unit->root.stmt_list.form) dwarf->has_lines = true;
    return true;
}

bool next_unit(struct hs_dwarf *dwarf, const struct part *part, struct cursor *info, struct unit *unit) {
    while (cursor_left(info) && spend(dwarf, 1)) {
        *unit = (struct unit){.part = part, .offset = info->position};
        unit->entries = cursor_take_record(info, &unit->encoding.offset_size);
        if (info->failed) report_damage(dwarf, "a unit is cut short");
        if (!cursor_left(&unit->entries) || !read_header(dwarf, unit)) continue;
        if ((share_abbreviations(unit) || load_abbreviations(dwarf, unit)) && read_root(dwarf, unit)) return true;
    }
    return false;
}

struct part *add_part(struct hs_dwarf *dwarf, const struct hs_dwarf_sections *sections) {
    dwarf->input_bytes += sections->info.size + sections->abbrev.size + sections->line.size + sections->ranges.size +
                          sections->rnglists.size;
    allow_steps(dwarf, 0);
    uint64_t index = dwarf->parts.count;
    struct part *part = index < MAX_PARTS ? malloc(sizeof *part) : NULL;
    struct part **slot = part ? APPEND(dwarf, &dwarf->parts, struct part *) : NULL;
    if (!slot) {
        free(part);
        report_damage(dwarf, "it needs too much memory");
        return NULL;
    }
    *part = (struct part){.sections = *sections, .origin = index << PART_OFFSET_BITS};
    *slot = part;
    return part;
}

struct part *load_part(struct hs_dwarf *dwarf, const struct hs_dwarf_sections *sections) {
    struct part *part = add_part(dwarf, sections);
    if (!part) return NULL;
    struct cursor info = cursor_at(sections->info, 0);
    for (struct unit unit; next_unit(dwarf, part, &info, &unit);) {
        unit.base_address = value_address(dwarf, &unit, unit.root.low_pc);
        struct unit *kept = APPEND(dwarf, &part->units, struct unit);
        if (kept) *kept = unit;
    }
    return part;
}

void free_parts(struct hs_dwarf *dwarf) {
    for (size_t i = 0; i < dwarf->parts.count; i++) {
        struct part *part = ITEMS(dwarf->parts, struct part *)[i];
        for (size_t j = 0; j < part->units.count; j++) {
            free(ITEMS(part->units, struct unit)[j].lines.files.items);
            free(ITEMS(part->units, struct unit)[j].containers.items);
        }
        free(part->units.items);
        free(part);
    }
    free(dwarf->parts.items);
}

struct unit *unit_containing(const struct hs_dwarf *dwarf, uint64_t offset) {
    if (offset >> PART_OFFSET_BITS >= dwarf->parts.count) return NULL;
    const struct part *part = ITEMS(dwarf->parts, struct part *)[offset >> PART_OFFSET_BITS];
    struct unit *units = ITEMS(part->units, struct unit);
    offset -= part->origin;
    for (size_t low = 0, high = part->units.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (offset < units[middle].entries.position)
            high = middle;
        else if (offset >= units[middle].entries.end)
            low = middle + 1;
        else
            return &units[middle];
    }
    return NULL;
}
