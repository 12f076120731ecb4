#include <mpi.h>

static volatile int sink;

__attribute__((noinline)) static void tiny(void) { sink++; }

__attribute__((noinline)) static void exchange(void) {
    tiny();
    MPI_Barrier(MPI_COMM_WORLD);
}

int main(int count, char **words) {
    MPI_Init(&count, &words);
    for (int i = 0; i < 10; i++) exchange();
    return MPI_Finalize();
}
