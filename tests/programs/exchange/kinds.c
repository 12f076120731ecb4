// Two ranks use each kind of MPI record. With an argument, one message crosses an intercommunicator.
#include <mpi.h>

int main(int count, char **words) {
    int rank, out[8] = {0}, in[8], memory[8] = {0};
    MPI_Init(&count, &words);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm reversed, alone, between = MPI_COMM_WORLD;
    MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &reversed);
    MPI_Request requests[2];
    MPI_Irecv(in, 8, MPI_INT, rank, 5, reversed, &requests[0]);
    MPI_Isend(out, 1 + rank, MPI_INT, rank, 5, reversed, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Ibcast(out, 3, MPI_INT, 0, reversed, &requests[0]);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
    MPI_Reduce(out, in, 2, MPI_INT, MPI_SUM, 1, MPI_COMM_WORLD);
    MPI_Scan(out, in, 5, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    MPI_Alltoall(out, 2, MPI_INT, in, 2, MPI_INT, MPI_COMM_WORLD);

    MPI_Comm_split(MPI_COMM_WORLD, rank, 0, &alone);
    if (count > 1) MPI_Intercomm_create(alone, 0, MPI_COMM_WORLD, 1 - rank, 9, &between);
    if (rank) {
        MPI_Probe(0, 6, between, MPI_STATUS_IGNORE);
        MPI_Recv(in, 8, MPI_INT, 0, 6, between, MPI_STATUS_IGNORE);
    } else {
        MPI_Send(out, 7, MPI_INT, count > 1 ? 0 : 1, 6, between);
    }

    MPI_Win window;
    MPI_Win_create(memory, sizeof memory, sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    MPI_Win_fence(0, window);
    MPI_Put(out, 2, MPI_INT, 1 - rank, 0, 2, MPI_INT, window);
    MPI_Get(in, 1, MPI_INT, 1 - rank, 2, 1, MPI_INT, window);
    MPI_Accumulate(out, 3, MPI_INT, 1 - rank, 4, 3, MPI_INT, MPI_SUM, window);
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);
    MPI_Finalize();
}
