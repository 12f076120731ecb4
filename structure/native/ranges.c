// The code that an entry covers: one range, or a list in .debug_ranges (to DWARF 4) or .debug_rnglists (DWARF 5).
#include "decoder.h"

struct ranges ranges_of(struct hs_dwarf *dwarf, const struct unit *unit, const struct attributes *attributes) {
    struct ranges ranges = {.dwarf = dwarf, .unit = unit, .base = unit->base_address, .state = RANGES_DONE};
    const struct hs_dwarf_sections *sections = &unit->part->sections;
    struct value list = attributes->ranges, high = attributes->high_pc;
    if (list.form == DW_FORM_rnglistx) {
        uint64_t base = unit->root.rnglists_base.number;
        list.number = base + table_item(dwarf, sections->rnglists, base, list.number, unit->encoding.offset_size);
    }
    if (list.form) {
        bool tagged = unit->encoding.version >= 5;
        ranges.state = tagged ? RANGES_TAGGED : RANGES_PAIRS;
        ranges.list = cursor_at(tagged ? sections->rnglists : sections->ranges, list.number);
    } else if (attributes->low_pc.form && high.form) {
        uint64_t start = value_address(dwarf, unit, attributes->low_pc);
        uint64_t end = value_is_address(high) ? value_address(dwarf, unit, high) : start + high.number;
        ranges.state = RANGES_SINGLE;
        ranges.single = (struct hs_range){start, end};
    }
    return ranges;
}

static uint64_t read_address(struct ranges *ranges) {
    return read_fixed(&ranges->list, ranges->unit->encoding.address_size);
}

static uint64_t read_indexed_address(struct ranges *ranges) {
    return indexed_address(ranges->dwarf, ranges->unit, read_uleb(&ranges->list));
}

// Both readers return an empty range for an item that only changes the state.
static struct hs_range read_pair(struct ranges *ranges) {
    uint64_t start = read_address(ranges), end = read_address(ranges);
    if (start == UINT64_MAX)
        ranges->base = end;
    else if (start == 0 && end == 0)
        ranges->state = RANGES_DONE;
    else
        return (struct hs_range){ranges->base + start, ranges->base + end};
    return (struct hs_range){0};
}

static struct hs_range read_tagged(struct ranges *ranges) {
    struct hs_range range = {0};
    switch (read_byte(&ranges->list)) {
    case DW_RLE_end_of_list: ranges->state = RANGES_DONE; break;
    case DW_RLE_base_addressx: ranges->base = read_indexed_address(ranges); break;
    case DW_RLE_base_address: ranges->base = read_address(ranges); break;
    case DW_RLE_startx_endx:
        range.start = read_indexed_address(ranges);
        range.end = read_indexed_address(ranges);
        break;
    case DW_RLE_startx_length:
        range.start = read_indexed_address(ranges);
        range.end = range.start + read_uleb(&ranges->list);
        break;
    case DW_RLE_offset_pair:
        range.start = ranges->base + read_uleb(&ranges->list);
        range.end = ranges->base + read_uleb(&ranges->list);
        break;
    case DW_RLE_start_end:
        range.start = read_address(ranges);
        range.end = read_address(ranges);
        break;
    case DW_RLE_start_length:
        range.start = read_address(ranges);
        range.end = range.start + read_uleb(&ranges->list);
        break;
    default: cursor_fail(&ranges->list);
    }
    return range;
}

bool ranges_next(struct ranges *ranges, struct hs_range *range) {
    while (ranges->state != RANGES_DONE && spend(ranges->dwarf, 1)) {
        if (ranges->state == RANGES_SINGLE) {
            *range = ranges->single;
            ranges->state = RANGES_DONE;
        } else {
            *range = ranges->state == RANGES_PAIRS ? read_pair(ranges) : read_tagged(ranges);
        }
        if (ranges->list.failed) return report_damage(ranges->dwarf, "a range list is malformed");
        // Linkers move discarded code to address 0, 1, -1 or -2, from where a long function reaches into real ones.
        if (range->start < range->end && is_code(ranges->dwarf, range->start)) return true;
    }
    return false;
}
