#include "core/libraries.h"

#include <string.h>
#include <sys/mman.h>

#include "core/definitions.h"
#include "core/image.h"
#include "core/process.h"
#include "core/settings.h"
#include "core/source.h"
#include "core/text.h"

#if defined(__x86_64__)
enum { CALL_SLOT = R_X86_64_JUMP_SLOT, DATA_SLOT = R_X86_64_GLOB_DAT, POINTER = R_X86_64_64 };
#else
enum { CALL_SLOT = R_AARCH64_JUMP_SLOT, DATA_SLOT = R_AARCH64_GLOB_DAT, POINTER = R_AARCH64_ABS64 };
#endif

#define FOR_LOADED(map) for (const struct link_map *map = modules_first_loaded(); (map); (map) = (map)->l_next)

static uint64_t dynamic_number(const Elf64_Dyn *entry, int64_t tag) {
    while (entry && entry->d_tag && entry->d_tag != tag) entry++;
    return entry && entry->d_tag ? entry->d_un.d_val : 0;
}

/* The loader has added the bias, unless the section is read-only. */
static void *dynamic_table(const struct library *library, int64_t tag) {
    uintptr_t address = dynamic_number(library->dynamic, tag);
    return (void *)(address && address < library->bias ? address + library->bias : address);
}

static struct library library_of(const struct link_map *map) {
    struct library library = {map->l_addr, map->l_ld, ""};
    const char *strings = dynamic_table(&library, DT_STRTAB);
    if (strings) library.soname = strings + dynamic_number(map->l_ld, DT_SONAME);
    return library;
}

bool library_is_loaded(const struct library *library) {
    FOR_LOADED(map) if (map->l_ld == library->dynamic && map->l_addr == library->bias) return true;
    return false;
}

static bool defines(const struct library *library, const Elf64_Sym *symbol, const char *name) {
    const char *strings = dynamic_table(library, DT_STRTAB);
    return symbol->st_shndx != SHN_UNDEF && text_after(strings + symbol->st_name, name, strlen(name) + 1);
}

/* The next index after `index` of a symbol with this name, or 0. A name has several if it has several versions. */
static uint32_t next_definition(const struct library *library, const char *name, uint32_t index) {
    const Elf64_Sym *symbols = dynamic_table(library, DT_SYMTAB);
    const uint32_t *table = dynamic_table(library, DT_GNU_HASH);
    if (!table) {
        const uint32_t *old_table = dynamic_table(library, DT_HASH);
        while (old_table && ++index < old_table[1])
            if (defines(library, &symbols[index], name)) return index;
        return 0;
    }
    uint32_t hash = 5381;
    for (const char *letter = name; *letter; letter++) hash = hash * 33 + (uint8_t)*letter;
    const uint32_t *buckets = table + 4 + (size_t)2 * table[2], *hashes = buckets + table[0] - table[1];
    for (uint32_t next = table[0] ? buckets[hash % table[0]] : 0; next; next = hashes[next] & 1 ? 0 : next + 1)
        if (next > index && (hashes[next] | 1) == (hash | 1) && defines(library, &symbols[next], name)) return next;
    return 0;
}

void *library_symbol(const struct library *library, const char *name) {
    const Elf64_Sym *symbols = dynamic_table(library, DT_SYMTAB);
    uint32_t index = next_definition(library, name, 0);
    return index ? (void *)(library->bias + symbols[index].st_value) : NULL;
}

/* Keeps the page that was last written to writable, since the next word is often on it. */
static struct {
    uintptr_t page;
    int protection;
} opened;

static void close_page(void) {
    if (opened.page && !(opened.protection & PROT_WRITE)) SYS(mprotect, opened.page, page_bytes, opened.protection);
    opened.page = 0;
}

static bool overwrite(const struct library *library, uint64_t *word, uint64_t value) {
    uintptr_t page = (uintptr_t)word & -page_bytes;
    if (page != opened.page) {
        close_page();
        bool is_executable = library->dynamic == modules_first_loaded()->l_ld;
        int protection = image_protection(library->bias, (uintptr_t)library->dynamic, is_executable, (uintptr_t)word);
        if (!protection ||
            (!(protection & PROT_WRITE) && SYS(mprotect, page, page_bytes, protection | PROT_WRITE) != 0))
            return false;
        opened = (__typeof__(opened)){page, protection};
    }
    STORE(*word, value);
    return true;
}

void *library_redefine(const struct library *library, const char *name, void *wrapper) {
    Elf64_Sym *symbols = dynamic_table(library, DT_SYMTAB);
    void *original = library_symbol(library, name);
    for (uint32_t index = 0; (index = next_definition(library, name, index));) {
        Elf64_Sym *symbol = &symbols[index];
        if (library->bias + symbol->st_value != (uintptr_t)original) continue;
        if (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC ||
            !overwrite(library, &symbol->st_value, (uintptr_t)wrapper - library->bias))
            return NULL;
    }
    return original;
}

static void rebind_table(const struct library *library, const Elf64_Rela *relocation, size_t bytes,
                         const struct rebinding *rebindings, size_t count) {
    uintptr_t least = UINTPTR_MAX, most = 0;
    for (size_t i = 0; i < count; i++) {
        least = min_u64(least, (uintptr_t)rebindings[i].original);
        most = max_u64(most, (uintptr_t)rebindings[i].original);
    }
    for (; relocation && bytes >= sizeof *relocation; relocation++, bytes -= sizeof *relocation) {
        uint64_t type = ELF64_R_TYPE(relocation->r_info), *slot = (uint64_t *)(library->bias + relocation->r_offset);
        if ((type != CALL_SLOT && type != DATA_SLOT && type != POINTER) || (uintptr_t)slot % sizeof *slot) continue;
        for (size_t i = 0; *slot >= least && *slot <= most && i < count; i++)
            if (*slot == (uintptr_t)rebindings[i].original) overwrite(library, slot, (uintptr_t)rebindings[i].wrapper);
    }
}

void libraries_rebind(const struct rebinding *rebindings, size_t count) {
    FOR_LOADED(map) {
        struct library library = library_of(map);
        rebind_table(&library, dynamic_table(&library, DT_JMPREL), dynamic_number(map->l_ld, DT_PLTRELSZ), rebindings,
                     count);
        /* Most relocations name no symbol, and those come first. */
        const Elf64_Rela *others = dynamic_table(&library, DT_RELA);
        size_t relative = dynamic_number(map->l_ld, DT_RELACOUNT), bytes = dynamic_number(map->l_ld, DT_RELASZ);
        if (others) rebind_table(&library, others + relative, bytes - relative * sizeof *others, rebindings, count);
    }
    close_page();
}

void libraries_announce(void) {
    static struct {
        const struct link_map *last;
        uintptr_t bias;
        uint32_t generation;
    } seen;
    /* Under simulation, wrappers would only time Valgrind, and disturb the caches. */
    if (settings.simulated) {
        define_all_modules();
        return;
    }
    const struct link_map *first_new = modules_first_loaded();
    uint32_t generation = LOAD(modules_generation);
    FOR_LOADED(map)
    if (map == seen.last && map->l_addr == seen.bias && generation == seen.generation) first_new = map->l_next;
    for (const struct link_map *map = first_new; map; map = map->l_next) {
        seen = (__typeof__(seen)){map, map->l_addr, generation};
        struct library library = library_of(map);
        FOR_SOURCES_WITH(on_library, source) source->on_library(&library);
        close_page();
    }
    FOR_SOURCES_WITH(after_libraries, source) source->after_libraries();
}

/* Every library's start-up code calls this if it exists, for gprof. That is after dlopen has bound all that it loads,
 * before any constructor of theirs, and with the loader's lock held. */
EXPORT void library_starts(void) __asm__("__gmon_start__");
void library_starts(void) {
    process_start_early();
    if (process_has_file()) libraries_announce();
}
