/* Prints the nanoseconds that an empty region, a barrier and a task take in a team of the given size. */
#include "work.h"

enum { DEPTH = 8, BATCHES = 15, REPEATS = 2000 };

static int team;

static void regions(void) {
    for (int i = 0; i < REPEATS; i++) {
#pragma omp parallel num_threads(team)
        spin(1);
    }
}

static void barriers(void) {
#pragma omp parallel num_threads(team)
    for (int i = 0; i < REPEATS; i++) {
#pragma omp barrier
    }
}

static void tasks(void) {
#pragma omp parallel num_threads(team)
    for (int i = 0; i < REPEATS; i++) {
#pragma omp task
        spin(1);
#pragma omp taskwait
    }
}

/* The best batch, since a thread that loses its processor holds up the whole team. */
FRAME double best_at_depth(void (*batch)(void), int depth) {
    if (depth) return best_at_depth(batch, depth - 1);
    double best = 1e9;
    for (int i = 0; i < BATCHES; i++) {
        double start = seconds_on(CLOCK_MONOTONIC);
        batch();
        double spent = seconds_on(CLOCK_MONOTONIC) - start;
        if (spent < best) best = spent;
    }
    return best * 1e9 / REPEATS;
}

int main(int count, char **arguments) {
    team = count > 1 ? atoi(arguments[1]) : 1;
    printf("%f %f %f\n", best_at_depth(regions, DEPTH), best_at_depth(barriers, DEPTH), best_at_depth(tasks, DEPTH));
    return 0;
}
