/* One write and one allocation in a region, and another of each from the same call after it. */
#include <hpcscope.h>
#include <stdlib.h>
#include <unistd.h>

static void *volatile kept[2];

int main(void) {
    for (volatile int step = 0; step < 2; step++) {
        if (!step) hpcscope_region_begin("first");
        kept[step] = malloc(1000 + step);
        if (write(STDOUT_FILENO, "abc", 2 + step) < 0) return 1;
        if (!step) hpcscope_region_end("first");
    }
    return 0;
}
