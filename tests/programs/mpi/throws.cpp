// An error handler throws out of an MPI call, and the next calls come from deeper in the stack.
#define OMPI_SKIP_MPICXX
#define MPICH_SKIP_MPICXX
#include <mpi.h>

#include <cstdio>
#include <stdexcept>

static void raise_error(MPI_Comm *, int *, ...) { throw std::runtime_error("refused"); }

__attribute__((noinline)) static void deeper() {
    volatile char padding[4096];
    for (volatile char &byte : padding) byte = 0;
    for (int round = 0; round < 3; round++) MPI_Barrier(MPI_COMM_WORLD);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(raise_error, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    try {
        MPI_Send(&argc, 1, MPI_INT, 99, 0, MPI_COMM_WORLD);
    } catch (const std::runtime_error &error) {
        std::puts(error.what());
    }
    deeper();
    return MPI_Finalize();
}
