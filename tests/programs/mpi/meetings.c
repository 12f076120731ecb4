/* Two ranks meet now and then, by the means that the argument names. Rank 0 is always late. */
#include <mpi.h>
#include <string.h>
#include <unistd.h>

int main(int count, char **arguments) {
    MPI_Init(&count, &arguments);
    int rank = 0, number = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int round = 0; round < 100; round++) {
        if (rank == 0) usleep(2000);
        if (strcmp(arguments[1], "barrier") == 0) MPI_Barrier(MPI_COMM_WORLD);
        for (int turn = 0; turn < 4 && strcmp(arguments[1], "messages") == 0; turn++) {
            if (turn % 2 == rank)
                MPI_Send(&number, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD);
            else
                MPI_Recv(&number, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        }
    }
    return MPI_Finalize();
}
