/* Rank r reads (r + 1) times 4,096 lines. */
#include <hpcscope.h>
#include <mpi.h>
#include <stdio.h>

static _Alignas(256) volatile double values[2 * 32768];

__attribute__((noinline)) double sweep(long count) {
    double sum = 0;
    for (long i = 0; i < count; i++) sum += values[i] + 1;
    return sum;
}

int main(int count, char **arguments) {
    int rank;
    MPI_Init(&count, &arguments);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    hpcscope_start();
    double sum = sweep((rank + 1) * 32768L), total;
    hpcscope_stop();
    MPI_Reduce(&sum, &total, 1, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
    if (!rank) printf("%g\n", total);
    return MPI_Finalize();
}
