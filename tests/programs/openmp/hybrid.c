/* Each thread calls MPI from a region that is reached in two ways. */
#include <mpi.h>

#include "../shim/work.h"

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
