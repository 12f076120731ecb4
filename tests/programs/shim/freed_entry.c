/* Makes the loader's list look as it may to a reader while another thread unloads a library: an entry has been freed,
 * and what is now in its place leads in a circle. */
#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

__attribute__((noinline)) static void spin(void) {
    for (clock_t start = clock(); clock() - start < CLOCKS_PER_SEC / 5;)
        for (volatile int i = 0; i < 100000; i++) {
        }
}

int main(void) {
    struct link_map *last = _r_debug.r_map, *garbage = calloc(1, sizeof *garbage);
    while (last->l_next) last = last->l_next;
    garbage->l_ld = (void *)garbage;
    garbage->l_next = garbage;

    void *self = dlopen(NULL, RTLD_NOW);
    last->l_next = garbage;
    dlclose(self);
    spin();
    last->l_next = NULL;
    free(garbage);
    return puts("done") < 0;
}
