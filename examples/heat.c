/* Heat spreading through a plate, on two threads. `make demo` profiles it.
 * The check for convergence walks the grid by columns, which costs more than the solver's own work. */
#include <math.h>
#include <pthread.h>
#include <stdio.h>

enum { SIZE = 1024, STEPS = 300, THREADS = 2 };

static double grids[2][SIZE][SIZE];
static pthread_barrier_t step_done;

static inline double average_of_neighbours(double grid[SIZE][SIZE], int row, int column) {
    return (grid[row - 1][column] + grid[row + 1][column] + grid[row][column - 1] + grid[row][column + 1]) / 4;
}

__attribute__((noinline)) static void relax(int step, int first_row, int end_row) {
    for (int row = first_row; row < end_row; row++)
        for (int column = 1; column < SIZE - 1; column++)
            grids[(step + 1) % 2][row][column] = average_of_neighbours(grids[step % 2], row, column);
}

__attribute__((noinline)) static double change(int first_row, int end_row) {
    double sum = 0;
    for (int column = 1; column < SIZE - 1; column++)
        for (int row = first_row; row < end_row; row++) sum += fabs(grids[0][row][column] - grids[1][row][column]);
    return sum;
}

struct strip {
    int first_row, end_row;
    double change;
};

static void *solve(void *argument) {
    struct strip *strip = argument;
    for (int step = 0; step < STEPS; step++) {
        relax(step, strip->first_row, strip->end_row);
        strip->change = change(strip->first_row, strip->end_row);
        pthread_barrier_wait(&step_done);
    }
    return NULL;
}

int main(void) {
    for (int column = 0; column < SIZE; column++) grids[0][0][column] = grids[1][0][column] = 100;
    struct strip strips[THREADS] = {{1, SIZE / 2, 0}, {SIZE / 2, SIZE - 1, 0}};
    pthread_t helper;
    pthread_barrier_init(&step_done, NULL, THREADS);
    pthread_create(&helper, NULL, solve, &strips[1]);
    solve(&strips[0]);
    pthread_join(helper, NULL);
    printf("change in the last of %d steps: %.3f\n", STEPS, strips[0].change + strips[1].change);
}
