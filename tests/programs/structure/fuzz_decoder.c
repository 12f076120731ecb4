// A libFuzzer target for the decoder. An input is a list of pieces, each ended by SEPARATOR: the range of the code,
// `.eh_frame`, and then the sections of a binary, of its supplement and of a split file, in their struct's order.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "exports.h"

#define CHECK(condition) ((condition) ? (void)0 : (fprintf(stderr, "failed: %s\n", #condition), abort()))
#define COUNT(array, type) ((int64_t)((array).size / sizeof(type)))

static const char SEPARATOR[8] = "<=CUT==>";
enum { SECTION_COUNT = sizeof(struct hs_dwarf_sections) / sizeof(struct hs_bytes), ADDRESS_COUNT = 64 };
enum { CODE, EH_FRAME, BINARY, SUPPLEMENT = BINARY + SECTION_COUNT, SPLIT = SUPPLEMENT + SECTION_COUNT };
enum { PIECE_COUNT = SPLIT + SECTION_COUNT, MAX_DESCRIBED = 64 };

struct tally {
    uint64_t scopes, frames, name_bytes, attached, damaged;
};

// Each copy is exactly as long as its contents, so that AddressSanitizer sees a read of even one byte more.
static void cut(const uint8_t *data, size_t size, struct hs_bytes *pieces) {
    for (int i = 0; i < PIECE_COUNT; i++) {
        const uint8_t *end = memmem(data, size, SEPARATOR, sizeof SEPARATOR);
        size_t length = end ? (size_t)(end - data) : size, used = end ? length + sizeof SEPARATOR : size;
        pieces[i] = (struct hs_bytes){length ? memcpy(malloc(length), data, length) : NULL, length};
        data += used;
        size -= used;
    }
}

static struct hs_dwarf_sections sections_from(const struct hs_bytes *pieces) {
    struct hs_dwarf_sections sections;
    memcpy(&sections, pieces, sizeof sections);
    return sections;
}

static size_t length(const char *text) { return text ? strlen(text) : 0; }

static void attach(struct hs_dwarf *dwarf, const struct hs_dwarf_sections *split, struct tally *tally) {
    struct hs_bytes listed = hs_dwarf_results(dwarf).skeletons;
    const struct hs_skeleton *skeletons = (const void *)listed.data;
    for (int64_t i = 0; i < COUNT(listed, struct hs_skeleton); i++) {
        tally->name_bytes += length(skeletons[i].compile_directory) + length(skeletons[i].name);
        tally->attached += (uint64_t)hs_dwarf_attach(dwarf, skeletons[i].unit, split);
    }
}

static void describe(struct hs_dwarf *dwarf, uint64_t offset, struct tally *tally) {
    for (int depth = 0; offset && depth < 8; depth++) {
        struct hs_declaration declaration = hs_dwarf_describe(dwarf, offset);
        CHECK(declaration.file < COUNT(hs_dwarf_results(dwarf).files, struct hs_file));
        tally->name_bytes += length(declaration.name) + length(declaration.linkage_name);
        offset = declaration.container;
    }
}

static void check_results(struct hs_dwarf *dwarf, const struct hs_location *locations, struct tally *tally) {
    struct hs_dwarf_results results = hs_dwarf_results(dwarf);
    const struct hs_scope *scopes = (const void *)results.scopes.data;
    const struct hs_file *files = (const void *)results.files.data;
    int64_t scope_count = COUNT(results.scopes, struct hs_scope), file_count = COUNT(results.files, struct hs_file);
    for (int i = 0; i < ADDRESS_COUNT; i++) CHECK(locations[i].scope < scope_count && locations[i].file < file_count);
    for (int64_t i = 0; i < file_count; i++)
        tally->name_bytes += length(files[i].compile_directory) + length(files[i].directory) + length(files[i].name);
    for (int64_t i = 0; i < scope_count; i++) {
        CHECK(scopes[i].parent < i && scopes[i].call_file < file_count);
        describe(dwarf, scopes[i].declaration, tally);
    }
    if (scope_count) hs_dwarf_find_functions(dwarf, scopes[0].declaration);
    struct hs_bytes functions = hs_dwarf_results(dwarf).functions;
    for (int64_t i = 0; i < COUNT(functions, uint64_t) && i < MAX_DESCRIBED; i++)
        describe(dwarf, ((const uint64_t *)(const void *)functions.data)[i], tally);
    tally->scopes += (uint64_t)scope_count;
    tally->damaged += hs_dwarf_results(dwarf).damage != NULL;
}

static void decode(const struct hs_bytes *pieces, struct hs_range code, struct tally *tally) {
    struct hs_dwarf_sections binary = sections_from(&pieces[BINARY]), split = sections_from(&pieces[SPLIT]);
    struct hs_dwarf_sections supplement = sections_from(&pieces[SUPPLEMENT]);
    struct hs_dwarf *dwarf = hs_dwarf_open(&binary, supplement.str.size ? &supplement : NULL, code.start, code.end);
    CHECK(dwarf);
    uint64_t addresses[ADDRESS_COUNT];
    struct hs_location locations[ADDRESS_COUNT];
    for (uint64_t i = 0; i < ADDRESS_COUNT; i++)
        addresses[i] = code.start + (code.end - code.start) / ADDRESS_COUNT * i;
    hs_dwarf_find_skeletons(dwarf, addresses, ADDRESS_COUNT / 2);
    attach(dwarf, &split, tally);
    hs_dwarf_find_skeletons(dwarf, NULL, 0);
    attach(dwarf, &split, tally);
    hs_dwarf_find_boundaries(dwarf);
    hs_dwarf_locate(dwarf, addresses, ADDRESS_COUNT, locations);
    check_results(dwarf, locations, tally);
    hs_dwarf_close(dwarf);

    struct hs_range ranges[ADDRESS_COUNT];
    tally->frames += hs_frame_ranges(&pieces[EH_FRAME], code.end, ranges, ADDRESS_COUNT);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct hs_bytes pieces[PIECE_COUNT];
    cut(data, size, pieces);
    struct hs_range code = {0};
    if (pieces[CODE].size == sizeof code) memcpy(&code, pieces[CODE].data, sizeof code);
    struct tally tally = {0};
    if (code.start <= code.end) decode(pieces, code, &tally);
    for (int i = 0; i < PIECE_COUNT; i++) free((void *)pieces[i].data);
    // Lets a test see that its seeds reach the decoder intact.
    if (getenv("PRINT_TALLY"))
        printf("%lu %lu %lu %lu %lu\n", tally.scopes, tally.frames, tally.name_bytes, tally.attached, tally.damaged);
    return 0;
}
