/* Prints the nanoseconds that an MPI call takes eight frames below main, and how many calls it made.
 * The rank talks to itself, so that no call waits. The best of many short rounds is not disturbed by other work. */
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

enum { DEPTH = 8, ROUNDS = 300, CALLS = 1200 };

static double outgoing, incoming;

static void blocking(void) {
    for (int i = 0; i < CALLS / 2; i++) {
        MPI_Send(&outgoing, 1, MPI_DOUBLE, 0, 1, MPI_COMM_WORLD);
        MPI_Recv(&incoming, 1, MPI_DOUBLE, 0, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
}

static void non_blocking(void) {
    MPI_Request requests[2];
    for (int i = 0; i < CALLS / 4; i++) {
        MPI_Irecv(&incoming, 1, MPI_DOUBLE, 0, 1, MPI_COMM_WORLD, &requests[0]);
        MPI_Isend(&outgoing, 1, MPI_DOUBLE, 0, 1, MPI_COMM_WORLD, &requests[1]);
        MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
        MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
    }
}

static void polling(void) {
    MPI_Request request;
    int is_done;
    MPI_Irecv(&incoming, 1, MPI_DOUBLE, 0, 1, MPI_COMM_WORLD, &request);
    for (int i = 0; i < CALLS - 3; i++) MPI_Test(&request, &is_done, MPI_STATUS_IGNORE);
    MPI_Send(&outgoing, 1, MPI_DOUBLE, 0, 1, MPI_COMM_WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static double now_ns(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
}

__attribute__((noipa)) static void descend(int depth, void (*round)(void)) {
    depth > 1 ? descend(depth - 1, round) : round();
    __asm__ volatile("");
}

int main(int count, char **arguments) {
    MPI_Init(&count, &arguments);
    const char *name = arguments[1];
    void (*round)(void) = !strcmp(name, "blocking") ? blocking : !strcmp(name, "polling") ? polling : non_blocking;
    double best = 1e18;
    for (int i = 0; i < ROUNDS; i++) {
        double start = now_ns();
        descend(DEPTH - 1, round);
        double spent = now_ns() - start;
        best = spent < best ? spent : best;
    }
    printf("result %f %d\n", best / CALLS, ROUNDS * CALLS);
    return MPI_Finalize();
}
