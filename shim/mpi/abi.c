#include "mpi/abi.h"

#include "core/text.h"

struct mpi_abi mpi;

static const struct mpi_abi known[] = {
    [MPI_OPEN_MPI] = {.family = MPI_OPEN_MPI,
                      .handle_bytes = 8,
                      .status_bytes = 24,
                      .in_place = 1,
                      .ignored_status = 0,
                      .no_process = -2,
                      .root_itself = -4,
                      .many_threads = 3,
                      .error_in_status = 18,
                      .error_pending = 19,
                      .error_truncated = 15,
                      .cartesian = 1,
                      .graph = 2,
                      .distributed_graph = 3},
    [MPI_MPICH] = {.family = MPI_MPICH,
                   .handle_bytes = 4,
                   .status_bytes = 20,
                   .world = 0x44000000,
                   .null_communicator = 0x04000000,
                   .in_place = UINTPTR_MAX,
                   .ignored_status = 1,
                   .no_process = -1,
                   .root_itself = -3,
                   .many_threads = 3,
                   .error_in_status = 17,
                   .error_pending = 18,
                   .error_truncated = 14,
                   .cartesian = 2,
                   .graph = 1,
                   .distributed_graph = 3},
    [MPI_STANDARD] = {.family = MPI_STANDARD,
                      .handle_bytes = 8,
                      .status_bytes = 32,
                      .world = 0x101,
                      .null_communicator = 0x100,
                      .in_place = 1,
                      .ignored_status = 0,
                      .no_process = -3,
                      .root_itself = -4,
                      .many_threads = 4096,
                      .error_in_status = 19,
                      .error_pending = 18,
                      .error_truncated = 15,
                      .cartesian = 211,
                      .graph = 212,
                      .distributed_graph = 213},
};

/* Each symbol is one that the family's mpi.h makes programs refer to. Drafts of the standard interface had other
 * constants, and lack the function that tells its version. */
static enum mpi_family family_of(const struct library *library) {
    if (text_after(library->soname, "libmpi_abi", strlen("libmpi_abi")))
        return library_symbol(library, "PMPI_Abi_get_version") ? MPI_STANDARD : MPI_UNKNOWN;
    if (library_symbol(library, "ompi_mpi_comm_world")) return MPI_OPEN_MPI;
    return library_symbol(library, "MPIR_Dup_fn") ? MPI_MPICH : MPI_UNKNOWN;
}

bool abi_recognise(const struct library *library) {
    struct mpi_abi found = known[family_of(library)];
    bool is_whole = found.family;
#define NEED(name) (is_whole &= (found.ask.name = library_symbol(library, "PMPI_" #name)) != NULL)
    NEED(Type_size_x), NEED(Query_thread), NEED(Get_elements_x), NEED(Test_cancelled);
    NEED(Comm_rank), NEED(Comm_size), NEED(Comm_test_inter), NEED(Comm_group), NEED(Comm_remote_group);
    NEED(Group_size), NEED(Group_translate_ranks), NEED(Group_free);
    NEED(Topo_test), NEED(Cartdim_get), NEED(Graph_neighbors_count), NEED(Dist_graph_neighbors_count);
    if (found.family == MPI_OPEN_MPI) NEED(Comm_f2c);
    if (is_whole) mpi = found;
    return is_whole;
}

/* The program may have its own copy of each of Open MPI's objects, so their symbols in the library will not do. */
void abi_start(void) {
    enum { FORTRAN_WORLD = 0, FORTRAN_NULL = 2 };
    if (mpi.family != MPI_OPEN_MPI) return;
    mpi.world = mpi.ask.Comm_f2c(FORTRAN_WORLD);
    mpi.null_communicator = mpi.ask.Comm_f2c(FORTRAN_NULL);
}

/* The standard interface leaves the rest of a status to the library. */
struct mpi_outcome abi_ask_status(const int *words) {
    enum { STANDARD_BYTE = 0x247 };
    int is_cancelled = 0;
    int64_t bytes = 0;
    mpi.ask.Test_cancelled(words, &is_cancelled);
    mpi.ask.Get_elements_x(words, STANDARD_BYTE, &bytes);
    return (struct mpi_outcome){words[0], words[1], words[2], is_cancelled, bytes > 0 ? (uint64_t)bytes : 0};
}
