// Lists the units of .debug_info, reading only the header and the root entry of each.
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
        if (type == DW_UT_skeleton || type == DW_UT_split_compile) cursor_skip(cursor, SPLIT_UNIT_ID_BYTES);
    } else {
        unit->abbreviation_offset = read_fixed(cursor, encoding->offset_size);
        encoding->address_size = read_byte(cursor);
    }
    if (cursor->failed || encoding->address_size != 8) return report_damage(dwarf, "a unit's header is malformed");
    return true;
}

// dwz and clang's link-time optimiser give long runs of units the same table.
static bool share_abbreviations(const struct hs_dwarf *dwarf, struct unit *unit) {
    if (dwarf->units.count == 0) return false;
    const struct unit *previous = &ITEMS(dwarf->units, struct unit)[dwarf->units.count - 1];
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
    unit->base_address = value_address(dwarf, unit, unit->root.low_pc);
    if (walk.abbreviation->has_code && unit->root.stmt_list.form) dwarf->has_lines = true;
    return true;
}

void load_units(struct hs_dwarf *dwarf) {
    struct cursor info = cursor_at(dwarf->sections.info, 0);
    while (cursor_left(&info) && spend(dwarf, 1)) {
        struct unit unit = {.offset = info.position};
        unit.entries = cursor_take_record(&info, &unit.encoding.offset_size);
        if (info.failed) report_damage(dwarf, "a unit is cut short");
        if (!cursor_left(&unit.entries) || !read_header(dwarf, &unit)) continue;
        if (!share_abbreviations(dwarf, &unit) && !load_abbreviations(dwarf, &unit)) continue;
        struct unit *kept = read_root(dwarf, &unit) ? APPEND(dwarf, &dwarf->units, struct unit) : NULL;
        if (kept) *kept = unit;
    }
}

struct unit *unit_containing(const struct hs_dwarf *dwarf, uint64_t offset) {
    struct unit *units = ITEMS(dwarf->units, struct unit);
    for (size_t low = 0, high = dwarf->units.count; low < high;) {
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
