// The decoder's interface. cffi reads this file, so it has no includes, guards or attributes: C includes exports.h.
// All input is untrusted. Returned strings point into the input, which must outlive the decoder.

struct hs_bytes {
    const uint8_t *data;
    uint64_t size;
};

// The uncompressed `.debug_*` or `.debug_*.dwo` sections of a little-endian file. Missing ones are empty.
struct hs_dwarf_sections {
    struct hs_bytes info, abbrev, str, str_offsets, addr, ranges, rnglists, line, line_str, cu_index;
};

// A path in three parts, each relative to the one before unless it is absolute. A missing part is NULL.
struct hs_file {
    const char *compile_directory, *directory, *name;
};

// A function, or a call inlined into its parent. Parents come before their children.
struct hs_scope {
    uint64_t declaration; // for hs_dwarf_describe; the copies of one inlined function share it
    uint64_t entry;       // the start of its first range of code
    int32_t parent;       // -1 for a function
    int32_t call_file, call_line;
    int32_t reserved;
};

// Scopes and files are indices, -1 if unknown. An unknown line is 0.
struct hs_location {
    int32_t scope, file, line;
    int32_t opening_line; // the first of the lines that share its address: at a function's entry, where that begins
    int32_t unit;         // which unit answered, counted from 1
    uint16_t column;
    uint16_t leftmost_column; // of the statements on its line that share its address
};

enum hs_declaration_kind { HS_FUNCTION, HS_NAMESPACE, HS_TYPE };

struct hs_declaration {
    const char *name, *linkage_name;
    uint64_t container; // the declaration that qualifies `name`; 0 if there is none, or a linkage name does that
    int32_t file, line;
    enum hs_declaration_kind kind;
    int32_t is_fortran;
};

// A unit whose entries lie in a `.dwo` file or in a package of such files.
struct hs_skeleton {
    const char *compile_directory, *name;
    uint64_t unit;
};

// What the decoder has produced so far. Any further call may move the arrays.
struct hs_dwarf_results {
    struct hs_bytes scopes;     // of struct hs_scope
    struct hs_bytes files;      // of struct hs_file
    struct hs_bytes boundaries; // of uint64_t
    struct hs_bytes skeletons;  // of struct hs_skeleton
    struct hs_bytes functions;  // of uint64_t
    const char *damage;         // the first reason to skip some of the input, or NULL
    int32_t has_lines;
};

struct hs_dwarf;

// Code outside [code_start, code_end) is taken to be discarded by the linker. Returns NULL without memory.
// `supplement` is the file into which dwz moved what several binaries share, or NULL.
struct hs_dwarf *hs_dwarf_open(const struct hs_dwarf_sections *sections, const struct hs_dwarf_sections *supplement,
                               uint64_t code_start, uint64_t code_end);
void hs_dwarf_close(struct hs_dwarf *dwarf);

// Lists the skeletons that hold one of the sorted addresses, or any code if `addresses` is NULL. None is listed twice.
void hs_dwarf_find_skeletons(struct hs_dwarf *dwarf, const uint64_t *addresses, uint64_t count);

// Gives a listed skeleton its entries. Returns 0 if these sections do not hold them.
int32_t hs_dwarf_attach(struct hs_dwarf *dwarf, uint64_t unit, const struct hs_dwarf_sections *sections);

// Collects, in no order, every address at which the scope or the line may change.
void hs_dwarf_find_boundaries(struct hs_dwarf *dwarf);

// Fills in one location for each of the sorted addresses. Only the units that hold one of them are decoded.
void hs_dwarf_locate(struct hs_dwarf *dwarf, const uint64_t *addresses, uint64_t count, struct hs_location *locations);

struct hs_declaration hs_dwarf_describe(struct hs_dwarf *dwarf, uint64_t offset);

// Lists the declarations of the functions that are defined in the same unit as this declaration.
void hs_dwarf_find_functions(struct hs_dwarf *dwarf, uint64_t offset);

struct hs_dwarf_results hs_dwarf_results(const struct hs_dwarf *dwarf);

struct hs_range {
    uint64_t start, end;
};

// Stores the code range of each record of an `.eh_frame` that lies at `address`, and returns how many it stored.
uint64_t hs_frame_ranges(const struct hs_bytes *eh_frame, uint64_t address, struct hs_range *ranges, uint64_t capacity);
