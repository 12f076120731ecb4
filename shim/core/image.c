#include "core/image.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/auxv.h>

#include "core/memory.h"
#include "core/text.h"
#include "unwind/tables.h"

enum { MOST_HEADERS = 64, FINGERPRINT_BYTES = 1024 };

static uintptr_t executable_headers, vdso;
static uint32_t executable_header_count;

void image_init(void) {
    executable_headers = getauxval(AT_PHDR);
    executable_header_count = (uint32_t)getauxval(AT_PHNUM);
    vdso = getauxval(AT_SYSINFO_EHDR);
}

static uint64_t mix(uint64_t hash, uint64_t value) {
    hash = (hash ^ value) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 32;
}

/* The program headers and what follows them, which is the build id. 0 if they are gone. */
static uint64_t fingerprint(const struct module *module) {
    uint64_t words[FINGERPRINT_BYTES / sizeof(uint64_t)], hash = 0;
    size_t bytes = min_u64(sizeof words, SMALLEST_PAGE - module->headers % SMALLEST_PAGE);
    if (!memory_copy(words, module->headers, bytes)) return 0;
    for (size_t i = 0; i < bytes / sizeof *words; i++) hash = mix(hash, words[i]);
    return hash | 1;
}

static uint64_t name_hash(const struct module *module) {
    char name[PATH_MAX];
    uint64_t hash = 0;
    for (size_t i = 0, length = memory_copy_string(name, sizeof name, module->name); i < length; i++)
        hash = mix(hash, (uint8_t)name[i]);
    return hash;
}

struct segments {
    Elf64_Phdr all[MOST_HEADERS];
    size_t count;
};

static void read_segments(const struct module *module, struct segments *segments) {
    size_t count = min_u64(module->header_count, MOST_HEADERS);
    segments->count = memory_copy(segments->all, module->headers, count * sizeof(Elf64_Phdr)) ? count : 0;
}

#define FOR_SEGMENTS(segment, segments, type)                                                                          \
    for (const Elf64_Phdr *segment = (segments)->all; (segment) < (segments)->all + (segments)->count; (segment)++)    \
        if ((segment)->p_type == (type))

/* A cursor over the readable segment around a run-time address, standing at that address. */
static struct cursor loaded_at(const struct module *module, const struct segments *segments, uintptr_t address) {
    FOR_SEGMENTS(segment, segments, PT_LOAD) {
        struct cursor cursor = cursor_over(module->bias + segment->p_vaddr, segment->p_filesz);
        cursor_seek(&cursor, address);
        if (segment->p_flags & PF_R && cursor_left(&cursor)) return cursor;
    }
    return (struct cursor){.failed = true};
}

static struct cursor contents(const struct module *module, const struct segments *segments, const Elf64_Phdr *segment) {
    struct cursor around = loaded_at(module, segments, module->bias + segment->p_vaddr);
    return cursor_take(&around, segment->p_filesz);
}

static bool find_headers(struct module *module, bool is_executable) {
    if (is_executable) {
        module->headers = executable_headers;
        module->header_count = executable_header_count;
        return true;
    }
    Elf64_Ehdr header = {0};
    if (!memory_copy(&header, module->bias, sizeof header) || memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
        return false;
    module->headers = module->bias + header.e_phoff;
    module->header_count = header.e_phnum;
    return true;
}

bool image_read(struct module *module, uintptr_t dynamic, bool is_executable) {
    if (!find_headers(module, is_executable)) return false;
    struct segments segments;
    read_segments(module, &segments);
    bool is_the_listed_one = false;
    FOR_SEGMENTS(segment, &segments, PT_DYNAMIC) is_the_listed_one = module->bias + segment->p_vaddr == dynamic;
    if (!is_the_listed_one) return false;

    module->code_start = UINTPTR_MAX;
    FOR_SEGMENTS(segment, &segments, PT_LOAD) {
        if (!(segment->p_flags & PF_X)) continue;
        module->code_start = min_u64(module->code_start, module->bias + segment->p_vaddr);
        module->code_end = max_u64(module->code_end, module->bias + segment->p_vaddr + segment->p_memsz);
    }
    FOR_SEGMENTS(segment, &segments, PT_GNU_EH_FRAME) module->unwind_index = contents(module, &segments, segment);
    /* The module may be on its way out, so even these few bytes are copied. */
    uint8_t index_start[TABLES_LOCATION_BYTES] = {0};
    if (memory_copy(index_start, module->unwind_index.start, sizeof index_start))
        module->unwind_tables = loaded_at(module, &segments, tables_location(index_start, module->unwind_index.start));
    module->name_hash = name_hash(module);
    module->fingerprint = fingerprint(module);
    return module->fingerprint;
}

bool image_is_still_loaded(const struct module *module) { return fingerprint(module) == module->fingerprint; }

static size_t read_link(const char *link, char path[PATH_MAX]) {
    static const char deleted[] = " (deleted)";
    long got = SYS(readlinkat, AT_FDCWD, link, path, PATH_MAX - 1);
    size_t length = got > 0 ? (size_t)got : 0, suffix = strlen(deleted);
    if (length > suffix && memcmp(path + length - suffix, deleted, suffix) == 0) length -= suffix;
    path[length] = 0;
    return length;
}

/* The kernel's name for the file, which does not depend on the current directory. */
static size_t mapped_path(const struct module *module, char path[PATH_MAX]) {
    struct segments segments;
    read_segments(module, &segments);
    FOR_SEGMENTS(segment, &segments, PT_LOAD) {
        uintptr_t start = module->bias + segment->p_vaddr;
        char link[64];
        struct text text = TEXT_IN(link);
        text_add(&text, "/proc/self/map_files/");
        text_add_number(&text, start & -page_bytes, 16);
        text_add(&text, "-");
        text_add_number(&text, round_up(start + segment->p_filesz, page_bytes), 16);
        size_t length = read_link(link, path);
        if (length) return length;
    }
    return 0;
}

size_t image_path(const struct module *module, char path[PATH_MAX]) {
    char name[PATH_MAX];
    memory_copy_string(name, sizeof name, module->name);
    size_t length = 0;
    if (name[0] != '/' && !(vdso && module->bias == vdso)) {
        if ((length = mapped_path(module, path))) return length;
        /* /proc/self is the main thread's, and empty once that has exited. */
        if (module->headers == executable_headers)
            return (length = read_link("/proc/self/exe", path)) ? length : read_link("/proc/thread-self/exe", path);
        length = read_link("/proc/thread-self/cwd", path);
    }
    struct text text = {path, PATH_MAX, length};
    if (length) text_add(&text, "/");
    text_add(&text, name);
    return text.length;
}

size_t image_build_id(const struct module *module, uint8_t *build_id, size_t capacity) {
    struct segments segments;
    read_segments(module, &segments);
    FOR_SEGMENTS(segment, &segments, PT_NOTE) {
        struct cursor notes = contents(module, &segments, segment);
        size_t alignment = segment->p_align == 8 ? 8 : 4;
        while (cursor_left(&notes)) {
            uint64_t owner_bytes = cursor_unsigned(&notes, 4), bytes = cursor_unsigned(&notes, 4);
            uint64_t type = cursor_unsigned(&notes, 4);
            struct cursor owner = cursor_take(&notes, owner_bytes);
            cursor_seek(&notes, round_up(notes.position, alignment));
            struct cursor value = cursor_take(&notes, bytes);
            enum { GNU = 'G' | 'N' << 8 | 'U' << 16 };
            if (type == NT_GNU_BUILD_ID && cursor_unsigned(&owner, 4) == GNU && !value.failed && bytes <= capacity) {
                for (size_t i = 0; i < bytes; i++) build_id[i] = cursor_byte(&value);
                return bytes;
            }
            cursor_seek(&notes, round_up(notes.position, alignment));
        }
    }
    return 0;
}

size_t image_bytes_without_file(const struct module *module) {
    Elf64_Ehdr header = {0};
    if (!vdso || module->bias != vdso || !memory_copy(&header, vdso, sizeof header)) return 0;
    size_t bytes = header.e_shoff + (size_t)header.e_shnum * header.e_shentsize;
    char last_byte;
    return bytes <= HS_CHUNK_BYTES / 2 && memory_copy(&last_byte, vdso + bytes - 1, 1) ? bytes : 0;
}
