/* Two ranks go through phases in step. Each phase has costs that no other has. */
#include <fcntl.h>
#include <hpcscope.h>
#include <mpi.h>
#include <unistd.h>

#include "../causes/work.h"

static int rank;
static char data[4096];
static void *volatile kept;

static void exchange(int rounds, int bytes) {
    static char received[sizeof data];
    for (int round = 0; round < rounds; round++) {
        MPI_Request request;
        MPI_Irecv(received, bytes, MPI_CHAR, 1 - rank, 0, MPI_COMM_WORLD, &request);
        MPI_Send(data, bytes, MPI_CHAR, 1 - rank, 0, MPI_COMM_WORLD);
        for (int is_done = 0; !is_done;) MPI_Test(&request, &is_done, MPI_STATUS_IGNORE);
    }
}

static void use_memory_and_files(int count, size_t bytes) {
    int file = open("/dev/null", O_WRONLY);
    for (int i = 0; i < count; i++) {
        kept = malloc(bytes);
        if (write(file, data, bytes) < 0) abort();
    }
    close(file);
}

static void setup(void) {
    if (rank == 0) bulk(200);
    exchange(3, 100);
    use_memory_and_files(10, 4000);
}

static void rest(void) { usleep(200000); }

static void solve(void) {
#pragma omp parallel num_threads(2)
    {
#pragma omp master
        planted(rank ? 200 : 20);
    }
    exchange(5, 1000);
    use_memory_and_files(7, 300);
}

static void phase(const char *name, void (*function)(void)) {
    hpcscope_region_begin(name);
    function();
    MPI_Barrier(MPI_COMM_WORLD);
    hpcscope_region_end(name);
}

int main(int count, char **arguments) {
    MPI_Init(&count, &arguments);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    phase("setup", setup);
    phase("rest", rest);
    phase("solve", solve);
    return MPI_Finalize();
}
