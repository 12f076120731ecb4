// Split DWARF: the binary keeps a skeleton with each unit's lines and addresses, and another file has its entries.
#include "decoder.h"

enum { ID_BYTES = 8, CELL_BYTES = 4, MAX_PACKAGE_COLUMNS = 16 };

void hs_dwarf_find_skeletons(struct hs_dwarf *dwarf, const uint64_t *addresses, uint64_t count) {
    struct query query = {.addresses = addresses, .count = count};
    dwarf->skeletons.count = 0;
    allow_steps(dwarf, count);
    for (size_t i = 0; i < dwarf->binary->units.count; i++) {
        struct unit *unit = &ITEMS(dwarf->binary->units, struct unit)[i];
        if (!unit->root.dwo_name.form || unit->is_listed || !holds_any(dwarf, unit, addresses ? &query : NULL))
            continue;
        struct hs_skeleton *skeleton = APPEND(dwarf, &dwarf->skeletons, struct hs_skeleton);
        if (!skeleton) return;
        unit->is_listed = true;
        skeleton->compile_directory = value_string(dwarf, unit, unit->root.comp_dir);
        skeleton->name = value_string(dwarf, unit, unit->root.dwo_name);
        skeleton->unit = i;
    }
}

// A package's `.debug_cu_index`: a hash table from ids to rows, and each row's share of each section.
struct package {
    uint64_t version, columns, rows, slots;
    struct cursor ids, row_numbers, kinds, offsets, sizes;
};

static bool read_package(struct hs_bytes index, struct package *package) {
    struct cursor cursor = cursor_at(index, 0);
    package->version = read_fixed(&cursor, CELL_BYTES);
    package->columns = read_fixed(&cursor, CELL_BYTES);
    package->rows = read_fixed(&cursor, CELL_BYTES);
    package->slots = read_fixed(&cursor, CELL_BYTES);
    if ((package->version != 2 && package->version != 5) || package->columns > MAX_PACKAGE_COLUMNS) return false;
    package->ids = cursor_take(&cursor, package->slots * ID_BYTES);
    package->row_numbers = cursor_take(&cursor, package->slots * CELL_BYTES);
    package->kinds = cursor_take(&cursor, package->columns * CELL_BYTES);
    package->offsets = cursor_take(&cursor, package->rows * package->columns * CELL_BYTES);
    package->sizes = cursor_take(&cursor, package->rows * package->columns * CELL_BYTES);
    return !cursor.failed;
}

static uint64_t cell(struct cursor table, uint64_t index, unsigned size) {
    cursor_skip(&table, index * size);
    return read_fixed(&table, size);
}

// Rows count from 1, so 0 says that the package lacks the unit.
static uint64_t row_of(struct hs_dwarf *dwarf, const struct package *package, uint64_t id) {
    uint64_t mask = package->slots - 1, slot = id & mask, stride = (id >> 32 & mask) | 1;
    for (uint64_t probes = 0; probes < package->slots && spend(dwarf, 1); probes++, slot = (slot + stride) & mask) {
        uint64_t row = cell(package->row_numbers, slot, CELL_BYTES);
        if (row == 0 || cell(package->ids, slot, ID_BYTES) == id) return row;
    }
    return 0;
}

static struct hs_bytes slice(struct hs_bytes section, uint64_t offset, uint64_t size) {
    struct cursor cursor = cursor_at(section, offset);
    return size && cursor_skip(&cursor, size) ? (struct hs_bytes){section.data + offset, size} : (struct hs_bytes){0};
}

static struct hs_bytes *section_of_kind(struct hs_dwarf_sections *sections, uint64_t kind) {
    switch (kind) {
    case DW_SECT_INFO: return &sections->info;
    case DW_SECT_ABBREV: return &sections->abbrev;
    case DW_SECT_STR_OFFSETS: return &sections->str_offsets;
    case DW_SECT_RNGLISTS: return &sections->rnglists;
    default: return NULL;
    }
}

// Narrows a package's sections to what one `.dwo` file gave them.
static bool unpack(struct hs_dwarf *dwarf, struct hs_dwarf_sections *sections, uint64_t id) {
    struct package package;
    if (!read_package(sections->cu_index, &package)) return report_damage(dwarf, "a package's index is malformed");
    uint64_t row = row_of(dwarf, &package, id);
    if (row == 0 || row > package.rows) return false;
    for (uint64_t column = 0; column < package.columns; column++) {
        struct hs_bytes *section = section_of_kind(sections, cell(package.kinds, column, CELL_BYTES));
        uint64_t at = (row - 1) * package.columns + column;
        if (section)
            *section = slice(*section, cell(package.offsets, at, CELL_BYTES), cell(package.sizes, at, CELL_BYTES));
    }
    return true;
}

// A split unit states no bases: its tables start right after their headers, which DWARF 4 lacks.
static void join(struct unit *skeleton, struct unit *split) {
    uint64_t length_bytes = split->encoding.offset_size == 8 ? 12 : 4;
    split->root.str_offsets_base.number = split->encoding.version >= 5 ? length_bytes + 4 : 0;
    split->root.rnglists_base.number = length_bytes + 8;
    split->root.addr_base = skeleton->root.addr_base;
    split->base_address = skeleton->base_address;
    split->skeleton = skeleton;
    skeleton->split = split;
}

int32_t hs_dwarf_attach(struct hs_dwarf *dwarf, uint64_t unit, const struct hs_dwarf_sections *sections) {
    if (unit >= dwarf->binary->units.count) return false;
    struct unit *skeleton = &ITEMS(dwarf->binary->units, struct unit)[unit];
    struct hs_dwarf_sections own = *sections;
    if (own.cu_index.size && !unpack(dwarf, &own, skeleton->split_id)) return false;
    own.line = (struct hs_bytes){0};
    struct part *part = add_part(dwarf, &own);
    if (!part) return false;

    // What needs relocation stays in the binary.
    const struct hs_dwarf_sections *linked = &dwarf->binary->sections;
    uint64_t ranges_base = skeleton->root.split_ranges_base.number;
    part->sections.addr = linked->addr;
    part->sections.ranges = slice(linked->ranges, ranges_base, linked->ranges.size - ranges_base);

    struct cursor info = cursor_at(own.info, 0);
    for (struct unit found; next_unit(dwarf, part, &info, &found);) {
        if (found.split_id != skeleton->split_id) continue;
        struct unit *split = APPEND(dwarf, &part->units, struct unit);
        if (!split) return false;
        *split = found;
        join(skeleton, split);
        return true;
    }
    return false;
}
