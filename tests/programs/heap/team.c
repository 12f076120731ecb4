/* Leaks from a parallel loop and frees in tasks, while OpenMP's runtime keeps blocks of its own. */
#include <stdlib.h>

static void *volatile held;

int main(void) {
#pragma omp parallel for num_threads(3) schedule(dynamic)
    for (int i = 0; i < 100; i++) {
        held = malloc(11);
        void *block = malloc(500);
#pragma omp task
        free(block);
    }
    return 0;
}
