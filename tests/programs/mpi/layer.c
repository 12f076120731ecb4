/* A program's own profiling layer. */
#include <mpi.h>
#include <stdio.h>

static int barriers;

int MPI_Init(int *count, char ***arguments) { return PMPI_Init(count, arguments); }

int MPI_Barrier(MPI_Comm communicator) {
    barriers++;
    return PMPI_Barrier(communicator);
}

int MPI_Finalize(void) {
    printf("the layer saw %d\n", barriers);
    return PMPI_Finalize();
}
