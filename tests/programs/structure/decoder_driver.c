// Runs the decoder on a binary's sections, and then on seeded mutations of them. Meant for the sanitizers.
// Usage: decoder_driver FOLDER CODE_START CODE_END ROUNDS, where FOLDER has one file for each section.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "exports.h"

#define CHECK(condition) ((condition) ? (void)0 : (fprintf(stderr, "failed: %s\n", #condition), abort()))

static const char *const NAMES[] = {"info",   "abbrev",   "str",  "str_offsets", "addr",
                                    "ranges", "rnglists", "line", "line_str",    "eh_frame"};
enum { SECTION_COUNT = sizeof NAMES / sizeof *NAMES, EH_FRAME = SECTION_COUNT - 1, ADDRESS_COUNT = 256 };

struct tally {
    uint64_t scopes, frames, name_bytes, damaged;
};

static uint64_t random_below(uint64_t limit) {
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (state >> 33) % limit;
}

static struct hs_bytes read_section(const char *folder, const char *name) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "rb");
    if (!file) return (struct hs_bytes){0};
    CHECK(fseek(file, 0, SEEK_END) == 0);
    size_t size = (size_t)ftell(file);
    uint8_t *data = malloc(size);
    CHECK(data && fseek(file, 0, SEEK_SET) == 0 && fread(data, 1, size, file) == size);
    fclose(file);
    return (struct hs_bytes){data, size};
}

// The copy is exactly as long as its contents, so that AddressSanitizer sees a read of even one byte more.
static struct hs_bytes mutated(struct hs_bytes original) {
    static const uint8_t EXTREMES[] = {0, 1, 0x7f, 0x80, 0xff};
    uint64_t size = random_below(8) ? original.size : 1 + random_below(original.size);
    uint8_t *data = malloc(size);
    CHECK(data);
    memcpy(data, original.data, size);
    for (uint64_t changes = 1 + random_below(6); changes > 0; changes--) {
        uint64_t at = random_below(size > 64 && !random_below(4) ? 64 : size); // headers get more than their share
        uint8_t value = random_below(2) ? EXTREMES[random_below(sizeof EXTREMES)] : (uint8_t)random_below(256);
        for (uint64_t run = random_below(4) ? 1 : 1 + random_below(12); run > 0 && at < size; run--) data[at++] = value;
    }
    return (struct hs_bytes){data, size};
}

static size_t length(const char *text) { return text ? strlen(text) : 0; }

static void describe(struct hs_dwarf *dwarf, uint64_t offset, struct tally *tally) {
    for (int depth = 0; offset && depth < 8; depth++) {
        struct hs_declaration declaration = hs_dwarf_describe(dwarf, offset);
        CHECK(declaration.file < (int64_t)(hs_dwarf_results(dwarf).files.size / sizeof(struct hs_file)));
        tally->name_bytes += length(declaration.name) + length(declaration.linkage_name);
        offset = declaration.container;
    }
}

static void check_results(struct hs_dwarf *dwarf, const struct hs_location *locations, struct tally *tally) {
    struct hs_dwarf_results results = hs_dwarf_results(dwarf);
    const struct hs_scope *scopes = (const void *)results.scopes.data;
    const struct hs_file *files = (const void *)results.files.data;
    int64_t scope_count = (int64_t)(results.scopes.size / sizeof *scopes);
    int64_t file_count = (int64_t)(results.files.size / sizeof *files);
    for (int i = 0; i < ADDRESS_COUNT; i++) CHECK(locations[i].scope < scope_count && locations[i].file < file_count);
    for (int64_t i = 0; i < file_count; i++)
        tally->name_bytes += length(files[i].compile_directory) + length(files[i].directory) + length(files[i].name);
    for (int64_t i = 0; i < scope_count; i++) {
        CHECK(scopes[i].parent < i && scopes[i].call_file < file_count);
        describe(dwarf, scopes[i].declaration, tally);
    }
    tally->scopes += (uint64_t)scope_count;
    tally->damaged += hs_dwarf_results(dwarf).damage != NULL;
}

static void decode(const struct hs_bytes *all, struct hs_range code, struct tally *tally) {
    struct hs_dwarf_sections sections = {all[0], all[1], all[2], all[3], all[4], all[5], all[6], all[7], all[8]};
    struct hs_dwarf *dwarf = hs_dwarf_open(&sections, code.start, code.end);
    CHECK(dwarf);
    uint64_t addresses[ADDRESS_COUNT];
    struct hs_location locations[ADDRESS_COUNT];
    for (uint64_t i = 0; i < ADDRESS_COUNT; i++)
        addresses[i] = code.start + (code.end - code.start) * i / ADDRESS_COUNT;
    hs_dwarf_find_boundaries(dwarf);
    hs_dwarf_locate(dwarf, addresses, ADDRESS_COUNT, locations);
    check_results(dwarf, locations, tally);
    hs_dwarf_close(dwarf);

    struct hs_range ranges[ADDRESS_COUNT];
    tally->frames += hs_frame_ranges(&all[EH_FRAME], code.end, ranges, ADDRESS_COUNT);
}

static void print_tally(const char *name, struct tally tally) {
    printf("%s %lu %lu %lu %lu\n", name, tally.scopes, tally.frames, tally.name_bytes, tally.damaged);
}

int main(int count, char **arguments) {
    CHECK(count == 5);
    struct hs_range code = {strtoull(arguments[2], NULL, 0), strtoull(arguments[3], NULL, 0)};
    struct hs_bytes sections[SECTION_COUNT];
    for (int i = 0; i < SECTION_COUNT; i++) sections[i] = read_section(arguments[1], NAMES[i]);
    struct tally intact = {0}, mutants = {0};
    decode(sections, code, &intact);
    CHECK(sections[0].size > 0);
    for (long rounds = strtol(arguments[4], NULL, 0); rounds > 0; rounds--) {
        struct hs_bytes *victim = &sections[random_below(SECTION_COUNT)];
        if (victim->size == 0) victim = &sections[0];
        struct hs_bytes original = *victim;
        *victim = mutated(original);
        decode(sections, code, &mutants);
        free((void *)victim->data);
        *victim = original;
    }
    for (int i = 0; i < SECTION_COUNT; i++) free((void *)sections[i].data);
    print_tally("intact", intact);
    print_tally("mutants", mutants);
    return 0;
}
