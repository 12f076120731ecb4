// What a function is called and where it is defined, gathered from the entries that refer to one another.
#include "decoder.h"

// An entry whose name qualifies the names inside it.
struct container {
    uint64_t offset, end;
    int32_t parent;
    int depth;
};

static bool is_type(uint64_t tag) {
    return tag == DW_TAG_class_type || tag == DW_TAG_structure_type || tag == DW_TAG_union_type;
}

static bool is_namespace(uint64_t tag) { return tag == DW_TAG_namespace || tag == DW_TAG_module; }

static bool is_c(const struct unit *unit) {
    uint64_t language = unit->root.language.number;
    return language == DW_LANG_C89 || language == DW_LANG_C || language == DW_LANG_C99 || language == DW_LANG_C11 ||
           language == DW_LANG_C17;
}

static bool is_fortran(const struct unit *unit) {
    uint64_t language = unit->root.language.number;
    return language == DW_LANG_Fortran77 || language == DW_LANG_Fortran90 || language == DW_LANG_Fortran95 ||
           language == DW_LANG_Fortran03 || language == DW_LANG_Fortran08 || language == DW_LANG_Fortran18;
}

// Entries do not point to their parents, so finding one takes a walk of the whole unit.
static void load_containers(struct hs_dwarf *dwarf, struct unit *unit) {
    unit->containers_loaded = true;
    int32_t open = -1;
    for (struct walk walk = walk_from(dwarf, unit, unit->entries.position); walk_next(&walk); walk_skip(&walk)) {
        struct container *containers = ITEMS(unit->containers, struct container);
        for (; open >= 0 && containers[open].depth >= walk.depth; open = containers[open].parent)
            containers[open].end = walk.offset;
        uint64_t tag = walk.abbreviation->tag;
        if (!walk.abbreviation->has_children || !(is_type(tag) || is_namespace(tag) || tag == DW_TAG_subprogram))
            continue;
        struct container *container = APPEND(dwarf, &unit->containers, struct container);
        if (!container) return;
        *container = (struct container){walk.offset, unit->entries.end, open, walk.depth};
        open = (int32_t)(unit->containers.count - 1);
    }
}

static uint64_t container_of(struct hs_dwarf *dwarf, struct unit *unit, uint64_t offset) {
    if (!unit->containers_loaded) load_containers(dwarf, unit);
    const struct container *containers = ITEMS(unit->containers, struct container);
    size_t before = 0;
    for (size_t high = unit->containers.count; before < high;) {
        size_t middle = before + (high - before) / 2;
        if (containers[middle].offset < offset)
            before = middle + 1;
        else
            high = middle;
    }
    int32_t index = (int32_t)before - 1;
    while (index >= 0 && containers[index].end <= offset) index = containers[index].parent;
    return index >= 0 ? unit->part->origin + containers[index].offset : 0;
}

// A definition overrides the declaration that it refers to, so the first value found is kept.
static void fill_gaps(struct hs_declaration *declaration, struct hs_dwarf *dwarf, struct unit *unit,
                      const struct attributes *attributes) {
    if (!declaration->name) declaration->name = value_string(dwarf, unit, attributes->name);
    if (!declaration->linkage_name) declaration->linkage_name = value_string(dwarf, unit, attributes->linkage_name);
    if (declaration->file < 0) declaration->file = file_index(dwarf, unit, attributes->decl_file);
    if (!declaration->line) declaration->line = line_number(attributes->decl_line.number);
}

struct hs_declaration hs_dwarf_describe(struct hs_dwarf *dwarf, uint64_t offset) {
    struct hs_declaration declaration = {.file = -1};
    for (int hops = 0; hops < MAX_REFERENCE_HOPS; hops++) {
        struct unit *unit = unit_containing(dwarf, offset);
        if (!unit) break;
        struct walk walk = walk_from(dwarf, unit, offset - unit->part->origin);
        struct attributes attributes;
        if (!walk_next(&walk) || !walk_read(&walk, &attributes)) break;
        fill_gaps(&declaration, dwarf, unit, &attributes);
        uint64_t next =
            value_reference(dwarf, unit, attributes.origin.form ? attributes.origin : attributes.specification);
        if (next) {
            offset = next;
            continue;
        }
        uint64_t tag = walk.abbreviation->tag;
        declaration.kind = is_type(tag) ? HS_TYPE : is_namespace(tag) ? HS_NAMESPACE : HS_FUNCTION;
        declaration.is_fortran = is_fortran(unit);
        // gcc gives an unnamed type a linkage name that is no mangled name, and Fortran's are not all qualified.
        if (declaration.kind != HS_FUNCTION || declaration.is_fortran) declaration.linkage_name = NULL;
        if (!declaration.linkage_name && !is_c(unit)) declaration.container = container_of(dwarf, unit, walk.offset);
        return declaration;
    }
    report_damage(dwarf, "a reference leads to no declaration");
    return declaration;
}

void hs_dwarf_find_functions(struct hs_dwarf *dwarf, uint64_t offset) {
    dwarf->functions.count = 0;
    const struct unit *unit = unit_containing(dwarf, offset);
    if (!unit) return;
    for (struct walk walk = walk_from(dwarf, unit, unit->entries.position); walk_next(&walk); walk_skip(&walk)) {
        const struct abbreviation *entry = walk.abbreviation;
        if (entry->tag != DW_TAG_subprogram || !(entry->has_code || entry->is_abstract)) continue;
        uint64_t *function = APPEND(dwarf, &dwarf->functions, uint64_t);
        if (function) *function = unit->part->origin + walk.offset;
    }
}
