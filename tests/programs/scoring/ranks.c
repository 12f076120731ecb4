/* ranks SCENE STEPS ROUNDS: each step is some work and then the scene's communication. */
#include <mpi.h>
#include <stdlib.h>
#include <string.h>

#include "work.h"

enum { ITEMS = 200 };
static double out[ITEMS], in[ITEMS];

static void halo(int partner) {
    MPI_Request requests[2];
    MPI_Irecv(in, ITEMS, MPI_DOUBLE, partner, 1, MPI_COMM_WORLD, &requests[0]);
    MPI_Isend(out, ITEMS, MPI_DOUBLE, partner, 1, MPI_COMM_WORLD, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Allreduce(out, in, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

static void poll(int partner) {
    for (int turn = 0, found; turn < 20; turn++) MPI_Iprobe(partner, 3, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
    MPI_Sendrecv(out, 1, MPI_DOUBLE, partner, 2, in, 1, MPI_DOUBLE, partner, 2, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

int main(int count, char **words) {
    int rank;
    MPI_Init(&count, &words);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int step = 0; step < atoi(words[2]); step++) {
        work(atol(words[3]));
        if (!strcmp(words[1], "halo")) halo(rank ^ 1);
        if (!strcmp(words[1], "poll")) poll(rank ^ 1);
        if (!strcmp(words[1], "barrier")) MPI_Barrier(MPI_COMM_WORLD);
    }
    MPI_Finalize();
}
