/* Small scenes, named by the argument. */
#include <hpcscope.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "expect.h"

STEP talk(void) { MPI_Sendrecv(out, 3, MPI_INT, next, 0, in, 3, MPI_INT, previous, 0, WORLD, MPI_STATUS_IGNORE); }

/* At the MPI call, both have the same return address and the same stack pointer. */
static void *depths[2];
STEP shared(int caller) {
    depths[caller] = __builtin_frame_address(0);
    talk();
    MPI_Iprobe(0, 0, WORLD, &caller, MPI_STATUS_IGNORE);
}
STEP left(void) { shared(0); }
STEP right(void) { shared(1); }

STEP callers(void) {
    for (int i = 0; i < 300; i++) i % 3 ? left() : right();
    CHECK(depths[0] == depths[1]);
}

static int (*volatile barrier)(MPI_Comm) = MPI_Barrier;

STEP linking(void) {
    talk();
    barrier(WORLD);
    PMPI_Barrier(WORLD);
    printf("%d\n", barrier == MPI_Barrier);
}

STEP polls(void) {
    MPI_Request request;
    int flag;
    MPI_Irecv(in, 1, MPI_INT, 0, 0, WORLD, &request);
    for (int i = 0; i < 50000; i++) MPI_Test(&request, &flag, MPI_STATUS_IGNORE);
    MPI_Send(out, 1, MPI_INT, 0, 0, WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    for (int i = 0; i < 7; i++) MPI_Iprobe(0, 0, WORLD, &flag, MPI_STATUS_IGNORE);
    exit(0); /* with a run still open */
}

STEP pauses(void) {
    MPI_Request request;
    MPI_Comm copy;
    MPI_Comm_dup(WORLD, &copy);
    for (int round = 0; round < 2; round++) {
        MPI_Irecv(in, 9, MPI_INT, 0, 0, copy, &request);
        hpcscope_start();
        MPI_Send(out, 1, MPI_INT, 0, 0, copy);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Irecv(in, 9, MPI_INT, 0, 0, copy, &request);
        MPI_Send(out, 2, MPI_INT, 0, 0, copy);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        hpcscope_stop();
        talk();
    }
}

/* Rank 0 has returned from its last call by the time that rank 1 hears of the file. */
STEP killed(void) {
    for (int i = 0; i < 20; i++) talk();
    if (!rank) fclose(fopen("ready", "w")), MPI_Barrier(WORLD);
    while (access("ready", F_OK)) usleep(1000);
    raise(SIGKILL);
}

STEP late(void) {
    if (rank) usleep(300000);
    MPI_Barrier(WORLD);
}

/* For the stored sample. */
STEP sample(void) {
    MPI_Request request;
    MPI_Comm reversed;
    int flag;
    MPI_Comm_split(WORLD, 0, -rank, &reversed);
    MPI_Irecv(in, 99, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, reversed, &request);
    for (int i = 0; i < 5; i++) MPI_Test(&request, &flag, MPI_STATUS_IGNORE);
    MPI_Bcast(out, 4, MPI_INT, 0, reversed);
    MPI_Barrier(WORLD);
    MPI_Send(out, 10 + rank, MPI_INT, rank, 7, reversed);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    talk();
}

int main(int count, char **arguments) {
    begin(MPI_THREAD_SINGLE);
#define SCENE(name)                                                                                                    \
    if (!strcmp(arguments[1], #name)) name()
    SCENE(callers);
    SCENE(linking);
    SCENE(polls);
    SCENE(pauses);
    SCENE(killed);
    SCENE(late);
    SCENE(sample);
    return MPI_Finalize();
}
