#include "core/image.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/mman.h>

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

/* The program headers and what follows them, which is the build id. 0 if they are gone. */
static uint64_t fingerprint(const struct module *module) {
    uint64_t words[FINGERPRINT_BYTES / sizeof(uint64_t)], hash = 0;
    size_t bytes = min_u64(sizeof words, SMALLEST_PAGE - module->headers % SMALLEST_PAGE);
    if (!memory_copy(words, module->headers, bytes)) return 0;
    for (size_t i = 0; i < bytes / sizeof *words; i++) hash = hash_mix(hash, words[i]);
    return hash | 1;
}

static void read_name(struct module *module) {
    static const char our_name[] = "libhpcscope";
    char name[PATH_MAX];
    const char *base = name;
    for (size_t i = 0, length = memory_copy_string(name, sizeof name, module->name); i < length; i++) {
        module->name_hash = hash_mix(module->name_hash, (uint8_t)name[i]);
        if (name[i] == '/') base = name + i + 1;
    }
    const char *rest = text_after(base, our_name, strlen(our_name));
    module->is_ours = rest && (*rest == '.' || *rest == '-');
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

static bool read_elf_header(uintptr_t address, Elf64_Ehdr *header) {
    return memory_copy(header, address, sizeof *header) && memcmp(header->e_ident, ELFMAG, SELFMAG) == 0;
}

uintptr_t image_start(uintptr_t bias, uintptr_t dynamic) {
    enum { MOST_PAGES = 65536 };
    Elf64_Ehdr header = {0};
    if (read_elf_header(bias, &header)) return bias;
    if (!memory_copy(&header, dynamic, sizeof(Elf64_Dyn))) return bias; /* it has been unloaded */
    /* It was linked for an address other than 0. */
    uintptr_t page = dynamic & -page_bytes;
    for (int tried = 0; page && tried < MOST_PAGES; tried++, page -= page_bytes)
        if (read_elf_header(page, &header)) return page;
    return bias;
}

static bool find_headers(struct module *module, uintptr_t start, bool is_executable) {
    Elf64_Ehdr header = {0};
    if (is_executable) {
        module->headers = executable_headers;
        module->header_count = executable_header_count;
    } else if (read_elf_header(start, &header)) {
        module->headers = start + header.e_phoff;
        module->header_count = header.e_phnum;
    }
    return module->headers;
}

bool image_read(struct module *module, uintptr_t start, uintptr_t dynamic, bool is_executable) {
    if (!find_headers(module, start, is_executable)) return false;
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
    read_name(module);
    module->fingerprint = fingerprint(module);
    return module->fingerprint;
}

int image_protection(uintptr_t bias, uintptr_t dynamic, bool is_executable, uintptr_t address) {
    struct module module = {.bias = bias};
    if (!find_headers(&module, is_executable ? 0 : image_start(bias, dynamic), is_executable)) return 0;
    struct segments segments;
    read_segments(&module, &segments);
    int protection = 0;
    FOR_SEGMENTS(segment, &segments, PT_LOAD) {
        if (address - bias - segment->p_vaddr >= segment->p_memsz) continue;
        protection = PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) | (segment->p_flags & PF_X ? PROT_EXEC : 0);
    }
    FOR_SEGMENTS(segment, &segments, PT_GNU_RELRO) {
        uintptr_t start = bias + segment->p_vaddr;
        if (address >= (start & -page_bytes) && address < ((start + segment->p_memsz) & -page_bytes))
            protection &= ~PROT_WRITE;
    }
    return protection;
}

bool image_is_still_loaded(const struct module *module) { return fingerprint(module) == module->fingerprint; }

static const char deleted[] = " (deleted)";

static size_t read_link(const char *link, char path[PATH_MAX]) {
    long got = SYS(readlinkat, AT_FDCWD, link, path, PATH_MAX - 1);
    size_t length = got > 0 ? (size_t)got : 0;
    path[length] = 0;
    return length;
}

static size_t without_deleted(const char *path, size_t length) {
    size_t suffix = strlen(deleted);
    return length > suffix && memcmp(path + length - suffix, deleted, suffix) == 0 ? length - suffix : length;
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
    /* /proc/self is the main thread's, and empty once that has exited. */
    return module->headers == executable_headers ? read_link("/proc/thread-self/exe", path) : 0;
}

bool image_file_is_gone(const struct module *module) {
    char path[PATH_MAX];
    size_t length = mapped_path(module, path);
    return without_deleted(path, length) != length;
}

size_t image_path(const struct module *module, char path[PATH_MAX]) {
    char name[PATH_MAX];
    memory_copy_string(name, sizeof name, module->name);
    size_t length = 0;
    if (name[0] != '/' && !(vdso && module->bias == vdso)) {
        if ((length = without_deleted(path, mapped_path(module, path)))) {
            path[length] = 0;
            return length;
        }
        length = read_link("/proc/thread-self/cwd", path);
    }
    struct text text = {path, PATH_MAX, length};
    if (length) text_add(&text, "/");
    text_add(&text, name);
    return text.length;
}

/* The contents of a note. Its owner's name has at most three letters, given as a little-endian number. */
static struct cursor find_note(const struct module *module, uint32_t wanted_owner, uint32_t wanted_type) {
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
            if (type == wanted_type && cursor_unsigned(&owner, 4) == wanted_owner) return value;
            cursor_seek(&notes, round_up(notes.position, alignment));
        }
    }
    return (struct cursor){.failed = true};
}

size_t image_build_id(const struct module *module, uint8_t *build_id, size_t capacity) {
    struct cursor note = find_note(module, 'G' | 'N' << 8 | 'U' << 16, NT_GNU_BUILD_ID);
    size_t bytes = cursor_left(&note) <= capacity ? cursor_left(&note) : 0;
    for (size_t i = 0; i < bytes; i++) build_id[i] = cursor_byte(&note);
    return bytes;
}

bool image_is_from_go(const struct module *module) {
    enum { GO_BUILD_ID = 4 };
    return !find_note(module, 'G' | 'o' << 8, GO_BUILD_ID).failed;
}

size_t image_bytes_without_file(const struct module *module) {
    Elf64_Ehdr header = {0};
    if (!vdso || module->bias != vdso || !memory_copy(&header, vdso, sizeof header)) return 0;
    size_t bytes = header.e_shoff + (size_t)header.e_shnum * header.e_shentsize;
    char last_byte;
    return bytes <= HS_CHUNK_BYTES / 2 && memory_copy(&last_byte, vdso + bytes - 1, 1) ? bytes : 0;
}
