/* Two ranks with threads. Rank 0 is late by `planted`, well before the call in which rank 1 waits. */
#include <mpi.h>
#include <pthread.h>
#include <string.h>

#include "work.h"

static void *meet(void *unused) {
    MPI_Barrier(MPI_COMM_WORLD);
    return unused;
}

static void after_barrier(void) {
#pragma omp parallel num_threads(2)
    common(60);
    meet(NULL);
}

static void on_new_thread(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, meet, NULL);
    pthread_join(thread, NULL);
}

int main(int count, char **arguments) {
    int level, rank;
    MPI_Init_thread(&count, &arguments, MPI_THREAD_MULTIPLE, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int round = 0; round < 4; round++) {
        if (rank == 0) planted(80);
        strcmp(arguments[1], "after_barrier") == 0 ? after_barrier() : on_new_thread();
    }
    return MPI_Finalize();
}
