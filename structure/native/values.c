// The forms of attribute values: how long each is, and what it means.
#include "decoder.h"

int64_t form_size(struct encoding encoding, uint64_t form) {
    switch (form) {
    case DW_FORM_flag_present:
    case DW_FORM_implicit_const: return 0;
    case DW_FORM_data1:
    case DW_FORM_flag:
    case DW_FORM_ref1:
    case DW_FORM_strx1:
    case DW_FORM_addrx1: return 1;
    case DW_FORM_data2:
    case DW_FORM_ref2:
    case DW_FORM_strx2:
    case DW_FORM_addrx2: return 2;
    case DW_FORM_strx3:
    case DW_FORM_addrx3: return 3;
    case DW_FORM_data4:
    case DW_FORM_ref4:
    case DW_FORM_ref_sup4:
    case DW_FORM_strx4:
    case DW_FORM_addrx4: return 4;
    case DW_FORM_data8:
    case DW_FORM_ref8:
    case DW_FORM_ref_sig8:
    case DW_FORM_ref_sup8: return 8;
    case DW_FORM_data16: return 16;
    case DW_FORM_addr: return encoding.address_size;
    case DW_FORM_ref_addr: return encoding.version == 2 ? encoding.address_size : encoding.offset_size;
    case DW_FORM_strp:
    case DW_FORM_line_strp:
    case DW_FORM_strp_sup:
    case DW_FORM_sec_offset:
    case DW_FORM_GNU_ref_alt:
    case DW_FORM_GNU_strp_alt: return encoding.offset_size;
    default: return VARIABLE_SIZE;
    }
}

struct value read_value(struct cursor *cursor, struct encoding encoding, uint64_t form) {
    if (form == DW_FORM_indirect) form = read_uleb(cursor);
    struct value value = {.form = form};
    int64_t size = form_size(encoding, form);
    if (size != VARIABLE_SIZE) {
        value.number = read_fixed(cursor, (unsigned)size);
        return value;
    }
    switch (form) {
    case DW_FORM_udata:
    case DW_FORM_ref_udata:
    case DW_FORM_strx:
    case DW_FORM_addrx:
    case DW_FORM_loclistx:
    case DW_FORM_rnglistx:
    case DW_FORM_GNU_addr_index:
    case DW_FORM_GNU_str_index: value.number = read_uleb(cursor); break;
    case DW_FORM_sdata: value.number = read_sleb(cursor); break;
    case DW_FORM_string: value.text = read_string(cursor); break;
    case DW_FORM_block1: cursor_skip(cursor, read_fixed(cursor, 1)); break;
    case DW_FORM_block2: cursor_skip(cursor, read_fixed(cursor, 2)); break;
    case DW_FORM_block4: cursor_skip(cursor, read_fixed(cursor, 4)); break;
    case DW_FORM_block:
    case DW_FORM_exprloc: cursor_skip(cursor, read_uleb(cursor)); break;
    default: cursor_fail(cursor);
    }
    return value;
}

uint64_t table_item(struct hs_dwarf *dwarf, struct hs_bytes section, uint64_t base, uint64_t index, unsigned size) {
    struct cursor cursor = cursor_at(section, base);
    cursor_skip(&cursor, index < section.size ? index * size : UINT64_MAX);
    uint64_t item = read_fixed(&cursor, size);
    if (cursor.failed) report_damage(dwarf, "an index lies outside its table");
    return item;
}

uint64_t indexed_address(struct hs_dwarf *dwarf, const struct unit *unit, uint64_t index) {
    return table_item(dwarf, unit->part->sections.addr, unit->root.addr_base.number, index,
                      unit->encoding.address_size);
}

static const char *string_at(struct hs_dwarf *dwarf, struct hs_bytes section, uint64_t offset) {
    struct cursor cursor = cursor_at(section, offset);
    const char *text = read_string(&cursor);
    if (!text) report_damage(dwarf, "a string lies outside its section");
    return text;
}

const char *value_string(struct hs_dwarf *dwarf, const struct unit *unit, struct value value) {
    const struct hs_dwarf_sections *sections = &unit->part->sections;
    switch (value.form) {
    case DW_FORM_strp: return string_at(dwarf, sections->str, value.number);
    case DW_FORM_line_strp: return string_at(dwarf, sections->line_str, value.number);
    case DW_FORM_strp_sup:
    case DW_FORM_GNU_strp_alt:
        return dwarf->supplement ? string_at(dwarf, dwarf->supplement->sections.str, value.number) : NULL;
    case DW_FORM_GNU_str_index:
    case DW_FORM_strx:
    case DW_FORM_strx1:
    case DW_FORM_strx2:
    case DW_FORM_strx3:
    case DW_FORM_strx4: {
        uint64_t base = unit->root.str_offsets_base.number;
        uint64_t offset = table_item(dwarf, sections->str_offsets, base, value.number, unit->encoding.offset_size);
        return string_at(dwarf, sections->str, offset);
    }
    default: return value.text;
    }
}

bool value_is_address(struct value value) {
    return value.form == DW_FORM_addr || value.form == DW_FORM_addrx || value.form == DW_FORM_GNU_addr_index ||
           (value.form >= DW_FORM_addrx1 && value.form <= DW_FORM_addrx4);
}

uint64_t value_address(struct hs_dwarf *dwarf, const struct unit *unit, struct value value) {
    if (!value_is_address(value)) return 0;
    return value.form == DW_FORM_addr ? value.number : indexed_address(dwarf, unit, value.number);
}

uint64_t value_reference(const struct hs_dwarf *dwarf, const struct unit *unit, struct value value) {
    switch (value.form) {
    case DW_FORM_ref1:
    case DW_FORM_ref2:
    case DW_FORM_ref4:
    case DW_FORM_ref8:
    case DW_FORM_ref_udata: return unit->part->origin + unit->offset + value.number;
    case DW_FORM_ref_addr: return unit->part->origin + value.number;
    case DW_FORM_ref_sup4:
    case DW_FORM_ref_sup8:
    case DW_FORM_GNU_ref_alt: return dwarf->supplement ? dwarf->supplement->origin + value.number : 0;
    default: return 0;
    }
}
