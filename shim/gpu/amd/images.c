/* Dumps code objects and bundles of them. HIP is given no size, so that comes from their headers. */
#include <elf.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "gpu/amd/amd.h"

static const char BUNDLE[] = "__CLANG_OFFLOAD_BUNDLE__", COMPRESSED_BUNDLE[] = "CCOB";
static const uint64_t LARGEST_IMAGE = (uint64_t)1 << 32;

#define FIELD(cursor, base, type, name) read_at(cursor, (base) + offsetof(type, name), sizeof((type){0}.name))

static uint64_t read_at(struct cursor *image, uint64_t offset, unsigned bytes) {
    cursor_seek(image, image->start + offset);
    return cursor_unsigned(image, bytes);
}

static uint64_t elf_bytes(struct cursor *image) {
    uint64_t table = FIELD(image, 0, Elf64_Ehdr, e_shoff), count = FIELD(image, 0, Elf64_Ehdr, e_shnum);
    uint64_t table_end = table + count * sizeof(Elf64_Shdr), end = table_end;
    for (uint64_t at = table; at < table_end && !image->failed; at += sizeof(Elf64_Shdr))
        if (FIELD(image, at, Elf64_Shdr, sh_type) != SHT_NOBITS)
            end = max_u64(end, FIELD(image, at, Elf64_Shdr, sh_offset) + FIELD(image, at, Elf64_Shdr, sh_size));
    return end;
}

static uint64_t bundle_bytes(struct cursor *image) {
    uint64_t end = 0;
    for (uint64_t count = read_at(image, strlen(BUNDLE), 8); count && !image->failed; count--) {
        uint64_t offset = cursor_unsigned(image, 8);
        end = max_u64(end, offset + cursor_unsigned(image, 8));
        cursor_take(image, cursor_unsigned(image, 8));
    }
    return end;
}

/* The first version does not say. */
static uint64_t compressed_bytes(struct cursor *image) {
    uint64_t version = read_at(image, strlen(COMPRESSED_BUNDLE), 2);
    return version == 2 || version == 3 ? read_at(image, 8, version == 2 ? 4 : 8) : 0;
}

static bool starts_with(struct cursor image, const char *magic) {
    while (*magic && cursor_byte(&image) == (uint8_t)*magic) magic++;
    return !*magic;
}

static void dump(const struct gpu_core *core, struct cursor image) {
    bool is_elf = starts_with(image, ELFMAG);
    uint64_t bytes = is_elf                                  ? elf_bytes(&image)
                     : starts_with(image, BUNDLE)            ? bundle_bytes(&image)
                     : starts_with(image, COMPRESSED_BUNDLE) ? compressed_bytes(&image)
                                                             : 0;
    cursor_seek(&image, image.start);
    struct cursor content = cursor_take(&image, bytes);
    if (!bytes || content.failed) {
        core->complain("a GPU binary in an unknown format was not kept");
        return;
    }
    uint64_t hash = bytes, word;
    for (; cursor_left(&content) >= sizeof word; hash = hash_mix(hash, word))
        memcpy(&word, (const void *)cursor_take(&content, sizeof word).start, sizeof word);
    hash = hash_mix(hash, cursor_unsigned(&content, (unsigned)cursor_left(&content)));
    char name[32];
    snprintf(name, sizeof name, "%016llx.%s", (unsigned long long)hash, is_elf ? "hsaco" : "hipfb");
    core->dump(name, (const void *)image.start, bytes);
}

void dump_image(const struct gpu_core *core, const void *image) {
    dump(core, cursor_over((uintptr_t)image, LARGEST_IMAGE));
}

void dump_file(const struct gpu_core *core, const char *path) {
    struct stat status = {0};
    long descriptor = SYS(openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK), address = descriptor;
    if (descriptor >= 0) {
        SYS(fstat, descriptor, &status);
        address = SYS(mmap, NULL, status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
        SYS(close, descriptor);
    }
    if (sys_failed(address)) {
        core->complain("a GPU binary's file could not be read again, so it was not kept");
        return;
    }
    dump(core, cursor_over((uintptr_t)address, (size_t)status.st_size));
    SYS(munmap, address, status.st_size);
}
