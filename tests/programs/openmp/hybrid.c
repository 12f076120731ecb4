/* Each thread calls MPI from a region that is reached in two ways. */
#include "../shim/work.h"

/* MPICH's interface, so that the linters need no mpi.h. */
enum { MPI_THREAD_MULTIPLE = 3, MPI_COMM_WORLD = 0x44000000 };
#define MPI_STATUS_IGNORE ((void *)1)
int MPI_Init_thread(int *count, char ***arguments, int wanted, int *level), MPI_Finalize(void);
int MPI_Iprobe(int source, int tag, int communicator, int *found, void *status);

FRAME void exchange(void) {
#pragma omp parallel num_threads(2)
    {
        int found = 0;
        for (int i = 0; i < 10; i++) MPI_Iprobe(0, 0, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
    }
}

FRAME void first_caller(void) { exchange(); }
FRAME void second_caller(void) { exchange(), exchange(); }

int main(void) {
    int level = 0;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &level);
    for (int i = 0; i < 5; i++) first_caller(), second_caller();
    return MPI_Finalize();
}
