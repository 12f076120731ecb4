// mesh STEPS: built with -finstrument-functions, it has functions of each kind that a proposal has to tell apart.
#include <cstdlib>
#ifdef WITH_MPI
#include <mpi.h>
#endif

#include "work.h"

namespace mesh {
struct Cell {
    double value;
    Cell() : value(1) {}
    double get() const { return value; }
    double operator*(double factor) const { return value * factor; }
};

__attribute__((noinline)) double weight(int) { return 0.5; }
__attribute__((noinline)) double weight(double) { return 0.25; }

__attribute__((noinline)) void smooth() { work(20000); }

__attribute__((noinline)) void exchange() {
#ifdef WITH_MPI
    MPI_Barrier(MPI_COMM_WORLD);
#endif
}

__attribute__((noinline)) void sweep() {
    for (int i = 0; i < 10; i++) {
        Cell cell;
        sink = cell.get() + cell * weight(i) + weight(1.0);
    }
    work(20000);
    smooth();
}
} // namespace mesh

int main(int count, char **words) {
#ifdef WITH_MPI
    MPI_Init(&count, &words);
#endif
    for (int step = 0, steps = strtol(words[1], nullptr, 10); step < steps; step++) mesh::sweep(), mesh::exchange();
#ifdef WITH_MPI
    MPI_Finalize();
#endif
}
