/* Two ranks, of which rank 0 is late by `planted`. Both mark the entry of the call in which rank 1 is to wait. */
#include <mpi.h>
#include <signal.h>
#include <string.h>

#include "work.h"

#define WORLD MPI_COMM_WORLD

enum { ROUNDS = 4, LARGE = 1 << 18 };

static int rank;
static char outgoing[LARGE], incoming[LARGE];

static void late_sender(void) {
    if (rank == 0)
        MPI_Send(outgoing, 8, MPI_CHAR, 1, 0, WORLD);
    else
        MPI_Recv(incoming, 8, MPI_CHAR, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, MPI_STATUS_IGNORE);
}

static void late_receiver(void) {
    if (rank == 0)
        MPI_Recv(incoming, LARGE, MPI_CHAR, 1, 0, WORLD, MPI_STATUS_IGNORE);
    else
        MPI_Send(outgoing, LARGE, MPI_CHAR, 0, 0, WORLD);
}

static void exchange(void) {
    MPI_Request requests[2];
    MPI_Isend(outgoing, LARGE, MPI_CHAR, 1 - rank, 0, WORLD, &requests[0]);
    MPI_Irecv(incoming, LARGE, MPI_CHAR, 1 - rank, 0, WORLD, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

static void polling(void) {
    MPI_Request request;
    if (rank == 0) return late_sender();
    MPI_Irecv(incoming, 8, MPI_CHAR, 0, 0, WORLD, &request);
    for (int is_done = 0; !is_done;) MPI_Test(&request, &is_done, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void probe(void) {
    if (rank == 1) MPI_Probe(0, 0, WORLD, MPI_STATUS_IGNORE);
    late_sender();
}

static void matched_probe(void) {
    MPI_Message message;
    if (rank == 0) return late_sender();
    MPI_Mprobe(0, 0, WORLD, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv(incoming, 8, MPI_CHAR, &message, MPI_STATUS_IGNORE);
}

static void barrier(void) { MPI_Barrier(WORLD); }
static void all_to_all(void) { MPI_Alltoall(outgoing, 8, MPI_CHAR, incoming, 8, MPI_CHAR, WORLD); }
static void late_broadcast(void) { MPI_Bcast(incoming, 8, MPI_CHAR, 0, WORLD); }
static void early_reduce(void) { MPI_Reduce(outgoing, incoming, 1, MPI_INT, MPI_SUM, 1, WORLD); }

static void deferred_sum(void) {
    MPI_Request request;
    MPI_Iallreduce(outgoing, incoming, 1, MPI_INT, MPI_SUM, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

/* Rank 1 polls as it works, and has no time left to wait. */
static void overlap(void) {
    MPI_Request request;
    if (rank == 0) return late_sender();
    MPI_Irecv(incoming, 8, MPI_CHAR, 0, 0, WORLD, &request);
    for (int is_done = 0; !is_done; bulk(0.2)) MPI_Test(&request, &is_done, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void killed(void) {
    if (rank == 0 && mark_counts[0] == ROUNDS) raise(SIGKILL);
    late_sender();
}

/* The delay comes first, so that what runs during the wait is innocent. */
static void play(void (*meet)(void)) {
    for (int round = 0; round < ROUNDS; round++) {
        if (rank == 0) planted(80);
        common(20);
        mark(rank);
        meet();
        MPI_Allreduce(outgoing, incoming, 1, MPI_INT, MPI_SUM, WORLD);
    }
}

/* `bulk` has the most time, but always fits beside other work. */
static void hidden(void) {
    for (int round = 0; round < ROUNDS; round++) {
        rank == 0 ? planted(60) : bulk(40);
        barrier();
        rank == 1 ? common(60) : bulk(40);
        barrier();
    }
}

static void pipeline(void) {
    for (int round = 0; round < 100; round++) {
        if (rank == 0) planted(6);
        late_receiver();
        if (rank == 1) common(4);
    }
}

static void uneven(void) {
    double moved = getenv("balanced") ? 0 : 3;
    for (int round = 0; round < 100; round++) {
        common(rank == round % 2 ? 5 + moved : 5 - moved);
        all_to_all();
    }
}

int main(int count, char **arguments) {
    MPI_Init(&count, &arguments);
    MPI_Comm_rank(WORLD, &rank);
    barrier();
#define SCENE(name, how)                                                                                               \
    if (!strcmp(arguments[1], #name)) how(name);
#define CALL(name) name()
    SCENE(late_sender, play) SCENE(late_receiver, play) SCENE(exchange, play) SCENE(polling, play) SCENE(probe, play);
    SCENE(matched_probe, play) SCENE(barrier, play) SCENE(all_to_all, play) SCENE(late_broadcast, play);
    SCENE(early_reduce, play) SCENE(deferred_sum, play) SCENE(overlap, play) SCENE(killed, play);
    SCENE(hidden, CALL) SCENE(pipeline, CALL) SCENE(uneven, CALL);
    save_marks(rank);
    return MPI_Finalize();
}
