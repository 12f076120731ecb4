// Reads debugging information entries, and the abbreviations that give their layout.
#include <stdlib.h>

#include "decoder.h"

struct specification {
    uint64_t attribute, form, constant;
};

static inline bool next_specification(struct cursor *cursor, struct specification *specification) {
    specification->attribute = read_uleb(cursor);
    specification->form = read_uleb(cursor);
    specification->constant = specification->form == DW_FORM_implicit_const ? read_sleb(cursor) : 0;
    return specification->attribute != 0;
}

static void read_abbreviation(struct cursor *cursor, struct encoding encoding, struct abbreviation *abbreviation) {
    abbreviation->tag = read_uleb(cursor);
    abbreviation->has_children = read_byte(cursor) != 0;
    abbreviation->specifications = cursor->position;
    for (struct specification next; next_specification(cursor, &next);) {
        int64_t size = form_size(encoding, next.form);
        bool is_fixed = size != VARIABLE_SIZE && abbreviation->fixed_size != VARIABLE_SIZE;
        abbreviation->fixed_size = is_fixed ? abbreviation->fixed_size + size : VARIABLE_SIZE;
        if (next.attribute == DW_AT_low_pc || next.attribute == DW_AT_ranges) abbreviation->has_code = true;
        if (next.attribute == DW_AT_inline) abbreviation->is_abstract = true;
    }
}

static int compare_codes(const void *left, const void *right) {
    uint64_t first = ((const struct abbreviation *)left)->code, second = ((const struct abbreviation *)right)->code;
    return (first > second) - (first < second);
}

bool load_abbreviations(struct hs_dwarf *dwarf, struct unit *unit) {
    struct cursor cursor = cursor_at(unit->part->sections.abbrev, unit->abbreviation_offset);
    size_t first = dwarf->abbreviations.count;
    bool in_order = true;
    for (uint64_t code = read_uleb(&cursor); code; code = read_uleb(&cursor)) {
        struct abbreviation *abbreviation = APPEND(dwarf, &dwarf->abbreviations, struct abbreviation);
        if (!abbreviation) return false;
        abbreviation->code = code;
        in_order = in_order && code == dwarf->abbreviations.count - first;
        read_abbreviation(&cursor, unit->encoding, abbreviation);
        if (!spend(dwarf, cursor.position - abbreviation->specifications)) return false;
    }
    if (cursor.failed) return report_damage(dwarf, "an abbreviation table is cut short");
    unit->first_abbreviation = first;
    unit->abbreviation_count = dwarf->abbreviations.count - first;
    if (!in_order) {
        struct abbreviation *table = ITEMS(dwarf->abbreviations, struct abbreviation) + first;
        qsort(table, unit->abbreviation_count, sizeof *table, compare_codes);
    }
    return true;
}

static const struct abbreviation *find_abbreviation(const struct walk *walk, uint64_t code) {
    size_t count = walk->unit->abbreviation_count;
    if (count == 0) return NULL;
    const struct abbreviation *table =
        ITEMS(walk->dwarf->abbreviations, struct abbreviation) + walk->unit->first_abbreviation;
    if (code <= count && table[code - 1].code == code) return &table[code - 1];
    return bsearch(&(struct abbreviation){.code = code}, table, count, sizeof *table, compare_codes);
}

struct walk walk_from(struct hs_dwarf *dwarf, const struct unit *unit, uint64_t offset) {
    struct walk walk = {.dwarf = dwarf, .unit = unit, .cursor = unit->entries};
    cursor_skip(&walk.cursor, offset - walk.cursor.position);
    return walk;
}

bool walk_next(struct walk *walk) {
    if (walk->abbreviation && walk->abbreviation->has_children && ++walk->depth >= MAX_NESTING)
        return report_damage(walk->dwarf, "its entries nest too deeply");
    while (cursor_left(&walk->cursor) && spend(walk->dwarf, 1)) {
        walk->offset = walk->cursor.position;
        uint64_t code = read_uleb(&walk->cursor);
        if (code) {
            walk->abbreviation = find_abbreviation(walk, code);
            return walk->abbreviation || report_damage(walk->dwarf, "an entry has an unknown abbreviation");
        }
        if (--walk->depth <= 0) break;
    }
    return walk->cursor.failed && report_damage(walk->dwarf, "an entry is malformed");
}

static struct value *slot_of(struct attributes *attributes, uint64_t attribute) {
    switch (attribute) {
    case DW_AT_name: return &attributes->name;
    case DW_AT_linkage_name:
    case DW_AT_MIPS_linkage_name: return &attributes->linkage_name;
    case DW_AT_abstract_origin: return &attributes->origin;
    case DW_AT_specification: return &attributes->specification;
    case DW_AT_decl_file: return &attributes->decl_file;
    case DW_AT_decl_line: return &attributes->decl_line;
    case DW_AT_call_file: return &attributes->call_file;
    case DW_AT_call_line: return &attributes->call_line;
    case DW_AT_low_pc: return &attributes->low_pc;
    case DW_AT_high_pc: return &attributes->high_pc;
    case DW_AT_ranges: return &attributes->ranges;
    case DW_AT_stmt_list: return &attributes->stmt_list;
    case DW_AT_comp_dir: return &attributes->comp_dir;
    case DW_AT_language: return &attributes->language;
    case DW_AT_str_offsets_base: return &attributes->str_offsets_base;
    case DW_AT_GNU_addr_base:
    case DW_AT_addr_base: return &attributes->addr_base;
    case DW_AT_rnglists_base: return &attributes->rnglists_base;
    case DW_AT_GNU_dwo_name:
    case DW_AT_dwo_name: return &attributes->dwo_name;
    case DW_AT_GNU_dwo_id: return &attributes->dwo_id;
    case DW_AT_GNU_ranges_base: return &attributes->split_ranges_base;
    default: return NULL;
    }
}

static bool read_values(struct walk *walk, struct attributes *attributes) {
    uint64_t start = walk->abbreviation->specifications;
    struct cursor specifications = cursor_at(walk->unit->part->sections.abbrev, start);
    for (struct specification next; next_specification(&specifications, &next);) {
        struct value value = read_value(&walk->cursor, walk->unit->encoding, next.form);
        value.number += next.constant;
        struct value *slot = attributes ? slot_of(attributes, next.attribute) : NULL;
        if (slot) *slot = value;
    }
    if (walk->cursor.failed) return report_damage(walk->dwarf, "an entry is malformed");
    return spend(walk->dwarf, (specifications.position - start) / 2);
}

bool walk_read(struct walk *walk, struct attributes *attributes) {
    *attributes = (struct attributes){0};
    return read_values(walk, attributes);
}

void walk_skip(struct walk *walk) {
    if (walk->abbreviation->fixed_size == VARIABLE_SIZE)
        read_values(walk, NULL);
    else
        cursor_skip(&walk->cursor, (uint64_t)walk->abbreviation->fixed_size);
}
