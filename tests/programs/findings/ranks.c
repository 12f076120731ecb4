/* Flaws of MPI programs, for two ranks. */
#include "scenes.h"

#include <mpi.h>

enum { STEPS = 2, NUMBERS = 400000 };

static int rank;

static void meet(void) { MPI_Barrier(MPI_COMM_WORLD); }

FRAME static void relax(double seconds) { COMPUTE(seconds); }
FRAME static void relax_evenly(double seconds) { COMPUTE_UNTIL(now() + seconds); }

FRAME static void imbalance(void) {
    for (int step = 0; step < STEPS; step++) {
        if (is_fixed)
            relax_evenly(0.25);
        else
            relax(rank == 1 ? 0.25 : 0.04);
        meet();
    }
}

/* The function that does the work is called evenly too, so its caller is the news. */
FRAME static void write_report(void) { relax(0.4); }

FRAME static void serial(void) {
    if (is_fixed)
        relax_evenly(0.4);
    else
        relax(0.1);
    if (!is_fixed && rank == 0) write_report();
    meet();
}

FRAME static void prepare(void) { COMPUTE_UNTIL(now() + 0.3); }
FRAME static void post(int *number) { MPI_Send(number, 1, MPI_INT, !rank, 0, MPI_COMM_WORLD); }
FRAME static void fetch(int *number) { MPI_Recv(number, 1, MPI_INT, !rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); }

/* Both ranks work as long, but they take turns. */
FRAME static void late_sender(void) {
    for (int step = 0; step < STEPS; step++) {
        if (is_fixed) {
            post(&step);
            prepare();
            fetch(&step);
        } else if (step % 2 == rank) {
            prepare();
            post(&step);
        } else {
            fetch(&step);
        }
    }
}

/* Each rank is the slow one in every other step, which no total shows. */
FRAME static void shifting(void) {
    for (int step = 0; step < STEPS; step++) {
        if (is_fixed || step % 2 == rank) prepare();
        meet();
    }
}

FRAME static void exchange(int *numbers, int count) {
    if (rank == 0)
        MPI_Send(numbers, count, MPI_INT, 1, 0, MPI_COMM_WORLD);
    else
        MPI_Recv(numbers, count, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

FRAME static void small_messages(void) {
    static int numbers[NUMBERS];
    int count = is_fixed ? NUMBERS : 1;
    for (int first = 0; first < NUMBERS; first += count) exchange(numbers + first, count);
}

int main(int count, char **arguments) {
    static const struct scene scenes[] = {SCENE(imbalance), SCENE(serial),         SCENE(late_sender),
                                          SCENE(shifting),  SCENE(small_messages), {0}};
    MPI_Init(&count, &arguments);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int status = play(scenes, count, arguments);
    MPI_Finalize();
    return status;
}
