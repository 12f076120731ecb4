// Runs each of the peaks library's loops once, and checks that a triad covers a third of its memory.

#include <stdio.h>
#include <string.h>

#include "../../../analysis/native/peaks/loops.h"

enum { BYTES = 1 << 16, GUARD = 4096 };

static char memory[GUARD + BYTES + GUARD];

int main(void) {
    for (size_t at = 0; at < sizeof memory; at++) memory[at] = (char)(at < GUARD + BYTES / 3 + 64 ? 1 : 2);
    for (int loop = HS_PEAK_SCALAR; loop <= HS_PEAK_TRIAD; loop++)
        if (!(hs_peak_rate(loop, memory + GUARD, BYTES, 0) > 0)) return 1;
    size_t copied = 0;
    for (size_t at = 0; at < GUARD + BYTES / 3 + 64; at++) copied += memory[at] == 2;
    if (memchr(memory, 2, GUARD) || copied < BYTES / 3 - 2048) return 2;
    struct hs_peak_processor processor = hs_peak_processor();
    printf("%s %d\n", processor.name, processor.vector_bits);
    return 0;
}
