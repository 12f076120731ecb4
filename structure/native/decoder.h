// What the parts of the DWARF decoder share.
#pragma once

#include "constants.h"
#include "cursor.h"

// docs/structure.md states these limits.
enum {
    MAX_NESTING = 1024,
    MAX_REFERENCE_HOPS = 16,
    MAX_TABLE_ROWS = 1 << 28,
    MAX_PARTS = 1 << 22,
    // Records can refer to the same bytes over and over, so work is capped in proportion to the input.
    STEPS_PER_INPUT_BYTE = 64,
    STEPS_PER_ADDRESS = MAX_NESTING,
    STEPS_AT_LEAST = 1024,
};

struct vector {
    void *items;
    size_t count, capacity;
};

#define APPEND(dwarf, vector, type) ((type *)vector_append(dwarf, vector, sizeof(type)))
#define ITEMS(vector, type) ((type *)(vector).items)

// What decides the size of a value.
struct encoding {
    uint16_t version;
    uint8_t offset_size, address_size;
};

struct abbreviation {
    uint64_t code, tag;
    uint64_t specifications; // where its attributes and forms are listed in .debug_abbrev
    int64_t fixed_size;      // of all its values, or VARIABLE_SIZE
    bool has_children, has_code, is_abstract;
};

enum { VARIABLE_SIZE = -1 };

// As it is stored: the functions named value_* interpret it. An absent attribute has the form 0.
struct value {
    uint64_t form, number;
    const char *text;
};

struct attributes {
    struct value name, linkage_name, origin, specification, decl_file, decl_line, call_file, call_line;
    struct value low_pc, high_pc, ranges;
    struct value stmt_list, comp_dir, language, str_offsets_base, addr_base, rnglists_base;
    struct value dwo_name, dwo_id, split_ranges_base;
};

struct line_table {
    bool loaded;
    struct encoding encoding;
    uint8_t instruction_size, line_range, opcode_base;
    uint64_t line_base;
    struct cursor operand_counts, program;
    struct vector files;
};

// One file's share of the DWARF: the binary's, its supplement's, or a split unit's.
struct part {
    struct hs_dwarf_sections sections;
    uint64_t origin; // added to an offset into its .debug_info, gives an offset that is unique among all parts
    struct vector units;
};

enum { PART_OFFSET_BITS = 40 };

struct unit {
    const struct part *part;
    uint64_t offset, abbreviation_offset;
    uint64_t split_id;             // shared by a skeleton and its split unit
    struct unit *skeleton, *split; // each other, once they are attached
    bool is_listed;                // as a skeleton
    struct cursor entries;
    struct encoding encoding;
    size_t first_abbreviation, abbreviation_count;
    struct attributes root;
    uint64_t base_address;
    struct line_table lines;
    bool containers_loaded;
    struct vector containers;
};

struct hs_dwarf {
    struct vector parts; // of pointers
    struct part *binary, *supplement;
    uint64_t code_start, code_end;
    uint64_t input_bytes, steps_left;
    const char *damage;
    bool has_lines;
    struct vector abbreviations, scopes, files, boundaries, skeletons, functions;
};

// The addresses that one pass over a unit answers. A pass without a query collects boundaries.
struct query {
    const uint64_t *addresses;
    struct hs_location *locations; // NULL if it only asks which units hold the addresses
    size_t count;
    int32_t unit;
    size_t hint; // where the last search ended
};

// Indices into a query's addresses.
struct hits {
    size_t next, end;
};

// Returns false, so that a caller can give up in one statement.
static inline bool report_damage(struct hs_dwarf *dwarf, const char *reason) {
    if (!dwarf->damage) dwarf->damage = reason;
    return false;
}

static inline bool spend(struct hs_dwarf *dwarf, uint64_t steps) {
    if (steps > dwarf->steps_left) {
        dwarf->steps_left = 0;
        return report_damage(dwarf, "it takes far more work than its size explains");
    }
    dwarf->steps_left -= steps;
    return true;
}

// Each pass gets a fresh allowance of work.
static inline void allow_steps(struct hs_dwarf *dwarf, uint64_t addresses) {
    dwarf->steps_left = STEPS_AT_LEAST + dwarf->input_bytes * STEPS_PER_INPUT_BYTE + addresses * STEPS_PER_ADDRESS;
}

static inline bool is_code(const struct hs_dwarf *dwarf, uint64_t address) {
    return address >= dwarf->code_start && address < dwarf->code_end;
}

static inline int32_t line_number(uint64_t number) { return number <= INT32_MAX ? (int32_t)number : 0; }

// vector.c. Returns the new, zeroed item, or NULL after reporting the failure.
void *vector_append(struct hs_dwarf *dwarf, struct vector *vector, size_t item_size);

// values.c
int64_t form_size(struct encoding encoding, uint64_t form);
struct value read_value(struct cursor *cursor, struct encoding encoding, uint64_t form);
const char *value_string(struct hs_dwarf *dwarf, const struct unit *unit, struct value value);
bool value_is_address(struct value value);
uint64_t value_address(struct hs_dwarf *dwarf, const struct unit *unit, struct value value);
uint64_t value_reference(const struct hs_dwarf *dwarf, const struct unit *unit, struct value value); // or 0
uint64_t indexed_address(struct hs_dwarf *dwarf, const struct unit *unit, uint64_t index);
uint64_t table_item(struct hs_dwarf *dwarf, struct hs_bytes section, uint64_t base, uint64_t index, unsigned size);

// entries.c. A walk visits a unit's entries in order. Each one's values must be read or skipped before the next.
struct walk {
    struct hs_dwarf *dwarf;
    const struct unit *unit;
    struct cursor cursor;
    const struct abbreviation *abbreviation;
    uint64_t offset;
    int depth;
};

bool load_abbreviations(struct hs_dwarf *dwarf, struct unit *unit);
struct walk walk_from(struct hs_dwarf *dwarf, const struct unit *unit, uint64_t offset);
bool walk_next(struct walk *walk);
bool walk_read(struct walk *walk, struct attributes *attributes);
void walk_skip(struct walk *walk);

// units.c. The pointers to a part's units stay valid, because only its loader adds to them.
struct part *add_part(struct hs_dwarf *dwarf, const struct hs_dwarf_sections *sections);
void free_parts(struct hs_dwarf *dwarf);
bool next_unit(struct hs_dwarf *dwarf, const struct part *part, struct cursor *info, struct unit *unit);
struct part *load_part(struct hs_dwarf *dwarf, const struct hs_dwarf_sections *sections);
struct unit *unit_containing(const struct hs_dwarf *dwarf, uint64_t offset);

// ranges.c. Yields the code of an entry, without what is empty or discarded.
struct ranges {
    struct hs_dwarf *dwarf;
    const struct unit *unit;
    struct hs_range single;
    struct cursor list;
    uint64_t base;
    enum { RANGES_DONE, RANGES_SINGLE, RANGES_PAIRS, RANGES_TAGGED } state;
};

struct ranges ranges_of(struct hs_dwarf *dwarf, const struct unit *unit, const struct attributes *attributes);
bool ranges_next(struct ranges *ranges, struct hs_range *range);

// query.c
bool holds_any(struct hs_dwarf *dwarf, const struct unit *unit, struct query *query);
struct hits hits_in(struct hs_dwarf *dwarf, struct query *query, struct hs_range range);
struct hs_location *claim_next(const struct query *query, struct hits *hits);

// lines.c
int32_t file_index(struct hs_dwarf *dwarf, struct unit *unit, struct value file); // into the results' files, or -1
void visit_lines(struct hs_dwarf *dwarf, struct unit *unit, struct query *query);

// scopes.c
void visit_scopes(struct hs_dwarf *dwarf, struct unit *unit, struct query *query);
