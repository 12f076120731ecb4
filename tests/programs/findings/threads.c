/* Flaws of OpenMP programs and of loops. */
#include "scenes.h"

#include <omp.h>

enum { LENGTH = 1024 };

FRAME static void relax(double seconds) { COMPUTE(seconds); }
FRAME static void relax_until(double deadline) { COMPUTE_UNTIL(deadline); }
FRAME static void assemble(double seconds) { COMPUTE(seconds); }

FRAME static void imbalance(void) {
    double deadline = now() + 0.3;
#pragma omp parallel num_threads(2)
    if (is_fixed)
        relax_until(deadline);
    else
        relax(omp_get_thread_num() == 1 ? 0.3 : 0.03);
}

FRAME static void serial(void) {
    if (!is_fixed) assemble(0.3);
#pragma omp parallel num_threads(2)
    assemble(is_fixed ? 0.15 : 0.03);
}

static float numbers[LENGTH];

FRAME static void scale_one_by_one(float factor) {
    for (int i = 0; i < LENGTH; i++) { // the scalar loop
        numbers[i] = numbers[i] * factor + 1;
        __asm__ volatile("" : : : "memory");
    }
}

FRAME static void scale_in_vectors(float factor) {
#pragma omp simd
    for (int i = 0; i < LENGTH; i++) numbers[i] = numbers[i] * factor + 1;
}

FRAME static void scalar(void) {
    FOR_SECONDS(0.3)
    for (int round = 0; round < 100; round++) (is_fixed ? scale_in_vectors : scale_one_by_one)(0.5F);
}

/* The hot scalar loop is libc's. */
FRAME static void library(void) {
    static char text[1 << 16], same[sizeof text];
    memset(text, 'a', sizeof text - 1);
    memset(same, 'a', sizeof text - 1);
    FOR_SECONDS(0.3) {
        numbers[0] += (float)strverscmp(text, same);
        __asm__ volatile("" : : : "memory");
    }
}

int main(int count, char **arguments) {
    static const struct scene scenes[] = {SCENE(imbalance), SCENE(serial), SCENE(scalar), SCENE(library), {0}};
    return play(scenes, count, arguments);
}
