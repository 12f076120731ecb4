/* Rank 1 spends longer in a region, and all make an MPI call in it. */
#include <hpcscope.h>
#include <mpi.h>
#include <unistd.h>

int main(void) {
    int rank;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int step = 0; step < 4; step++) {
        if (step % 2) hpcscope_region_begin("odd");
        MPI_Barrier(MPI_COMM_WORLD);
        if (step % 2) usleep(rank * 300000), hpcscope_region_end("odd");
    }
    return MPI_Finalize();
}
