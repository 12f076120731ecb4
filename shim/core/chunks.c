#include "core/chunks.h"

#include <sys/mman.h>

#include "format.h"

/* Twice the store's shared chunks, which leaves one for each of as many long traces. */
enum { MOST_CHUNKS = 32768 };

static char *chunks[MOST_CHUNKS]; /* NULL if free */
static size_t count;

void chunks_remember(char *chunk) {
    size_t index = 0;
    while (index < count && LOAD(chunks[index])) index++;
    if (index == MOST_CHUNKS) return;
    STORE(chunks[index], chunk);
    if (index == count) STORE(count, index + 1);
}

void chunks_forget(const char *chunk) {
    for (size_t index = LOAD(count); index--;)
        if (LOAD(chunks[index]) == chunk) STORE(chunks[index], NULL);
}

void chunks_cover(void) {
    while (count) {
        char *chunk = chunks[--count];
        if (!chunk) continue;
        /* Not MAP_FIXED: after a raw fork, the program may have taken the place. */
        long address = SYS(mmap, chunk, HS_CHUNK_BYTES, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (!sys_failed(address) && address != (long)chunk) SYS(munmap, address, HS_CHUNK_BYTES);
    }
}
