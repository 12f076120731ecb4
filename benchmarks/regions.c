/* Prints the nanoseconds of a begin and its end: alone, inside three other regions, and with a hundred names. */
#include "work.h"

#include <hpcscope.h>

enum { PAIRS = 1000000, NAMES = 100 };

static char names[NAMES][16];

static FRAME void time_pairs(int name_count) {
    double start = thread_seconds();
    for (int pair = 0; pair < PAIRS; pair++) {
        const char *name = names[pair % name_count];
        hpcscope_region_begin(name);
        hpcscope_region_end(name);
    }
    printf("%f\n", (thread_seconds() - start) * 1e9 / PAIRS);
}

int main(void) {
    for (int i = 0; i < NAMES; i++) snprintf(names[i], sizeof names[i], "exchange %d", i);
    time_pairs(1);
    for (int i = 1; i <= 3; i++) hpcscope_region_begin(names[i]);
    time_pairs(1);
    for (int i = 3; i >= 1; i--) hpcscope_region_end(names[i]);
    time_pairs(NAMES);
    return 0;
}
