/* Two ranks make about as many MPI calls as the argument says: exchanges, round trips and sums. */
#include <mpi.h>
#include <stdlib.h>

enum { CALLS_IN_A_ROUND = 2 * 6 };

int main(int count, char **arguments) {
    int rank;
    double outgoing = 0, incoming;
    MPI_Request requests[2];
    MPI_Init(&count, &arguments);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (long left = strtol(arguments[1], NULL, 10); left > 0; left -= CALLS_IN_A_ROUND) {
        MPI_Irecv(&incoming, 1, MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD, &requests[0]);
        MPI_Isend(&outgoing, 1, MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD, &requests[1]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        if (rank == 0) MPI_Send(&outgoing, 1, MPI_DOUBLE, 1, 1, MPI_COMM_WORLD);
        MPI_Recv(&incoming, 1, MPI_DOUBLE, 1 - rank, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (rank == 1) MPI_Send(&outgoing, 1, MPI_DOUBLE, 0, 1, MPI_COMM_WORLD);
        MPI_Allreduce(&outgoing, &incoming, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    }
    return MPI_Finalize();
}
