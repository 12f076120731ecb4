/* Gives the unwinder seeded nonsense: damaged copies of libc's tables, then registers and stacks full of stray
 * pointers. Prints how many table lookups and how many walks got somewhere. It must neither crash nor hang. */
#include "work.h"

#include "probe.h"

#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

static uint64_t next_random(void) {
    static uint64_t state = 2026;
    state = state * 6364136223846793005ULL + 1442695040888963407ULL;
    return state >> 20;
}

static struct { uintptr_t code, code_bytes, index, index_bytes, tables_end; } libc;

static int find_libc(struct dl_phdr_info *module, size_t size, void *unused) {
    (void)size, (void)unused;
    if (!strstr(module->dlpi_name, "/libc.so")) return 0;
    const ElfW(Phdr) *end = module->dlpi_phdr + module->dlpi_phnum;
    for (const ElfW(Phdr) *segment = module->dlpi_phdr; segment < end; segment++)
        if (segment->p_type == PT_GNU_EH_FRAME)
            libc.index = module->dlpi_addr + segment->p_vaddr, libc.index_bytes = segment->p_filesz;
    for (const ElfW(Phdr) *segment = module->dlpi_phdr; segment < end; segment++) {
        uintptr_t start = module->dlpi_addr + segment->p_vaddr;
        if (segment->p_type != PT_LOAD) continue;
        if (segment->p_flags & PF_X) libc.code = start, libc.code_bytes = segment->p_filesz;
        if (libc.index - start < segment->p_filesz) libc.tables_end = start + segment->p_filesz;
    }
    return 1;
}

static int damage_tables(const ucontext_t *context) {
    size_t bytes = libc.tables_end - libc.index;
    unsigned char *copy = malloc(bytes);
    int found = 0;
    for (int round = 0; round < 100; round++) {
        memcpy(copy, (const void *)libc.index, bytes);
        for (size_t i = 0; i < bytes / (10 + (size_t)round); i++) {
            size_t spared = round % 10 ? libc.index_bytes : 0;
            copy[spared + next_random() % (bytes - spared)] = (unsigned char)next_random();
        }
        for (int i = 0; i < 2000; i++) {
            uintptr_t address = libc.code + next_random() % libc.code_bytes - libc.index + (uintptr_t)copy;
            found += probe_tables(copy, libc.index_bytes, copy, bytes, address, context);
        }
    }
    free(copy);
    return found;
}

enum { STACK_WORDS = 8192 };

static uint64_t stray_word(const uint64_t *stack) {
    switch (next_random() % 4) {
    case 0: return libc.code + next_random() % libc.code_bytes;
    case 1: return (uintptr_t)(stack + next_random() % (STACK_WORDS + 100));
    case 2: return next_random() << next_random() % 24;
    default: return (uintptr_t)__builtin_frame_address(0) + next_random() % 4096;
    }
}

static int walk_nonsense(ucontext_t *context) {
    uint64_t *stack = mmap(NULL, 2 * STACK_WORDS * 8, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(stack + STACK_WORDS, STACK_WORDS * 8, PROT_NONE);
    int walked = 0;
    for (int round = 0; round < 1000; round++) {
        for (int i = 0; i < STACK_WORDS && round % 50 == 0; i++) stack[i] = stray_word(stack);
        uint64_t *registers = (uint64_t *)&context->uc_mcontext;
        for (int i = 0; i < (sizeof context->uc_mcontext > 1024 ? 34 : 23); i++) registers[i] = stray_word(stack);
        uintptr_t addresses[64];
        walked += abs(probe_unwind(context, addresses, 64)) > 2;
    }
    return walked;
}

int main(void) {
    ucontext_t context;
    getcontext(&context);
    dl_iterate_phdr(find_libc, NULL);
    int found = damage_tables(&context);
    printf("%d %d\n", found, walk_nonsense(&context));
}
