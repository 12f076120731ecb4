/* Leaks a block and a communicator, beside all that MPI keeps. */
#include <mpi.h>
#include <stdlib.h>

static void *volatile held;

int main(int count, char **arguments) {
    MPI_Comm copy;
    MPI_Init(&count, &arguments);
    held = malloc(100);
    MPI_Comm_dup(MPI_COMM_WORLD, &copy);
    MPI_Finalize();
    return 0;
}
