/* Checks the shim's idea of the binary interface against this MPI, and lists what it would wrap and how. The argument
 * is the library's name. */
#include <dlfcn.h>

#include "expect.h"
#include "mpi/abi.c"
#include "mpi/table.c"

void *library_symbol(const struct library *library, const char *name) { return dlsym(RTLD_DEFAULT, name); }

static void check_status(MPI_Count bytes, int is_cancelled) {
    MPI_Status status = {.MPI_SOURCE = 5, .MPI_TAG = 6, .MPI_ERROR = 7};
    MPI_Status_set_elements_x(&status, MPI_BYTE, bytes);
    MPI_Status_set_cancelled(&status, is_cancelled);
    struct mpi_outcome outcome = abi_read_status(&status);
    CHECK(outcome.source == 5 && outcome.tag == 6 && outcome.error == 7);
    CHECK(outcome.bytes == (uint64_t)bytes && outcome.is_cancelled == is_cancelled);
}

int main(int count, char **arguments) {
    struct library library = {.soname = arguments[1]};
    CHECK(abi_recognise(&library));
    begin(MPI_THREAD_SINGLE);
    abi_start();
#define SAME(field, constant) CHECK((uintptr_t)mpi.field == (uintptr_t)(constant))
    SAME(handle_bytes, sizeof(MPI_Comm)), SAME(handle_bytes, sizeof(MPI_Request)), SAME(handle_bytes, sizeof(MPI_Win));
    SAME(handle_bytes, sizeof(MPI_Datatype)), SAME(handle_bytes, sizeof(MPI_Message));
    SAME(status_bytes, sizeof(MPI_Status)), CHECK(sizeof(MPI_Status) <= LONGEST_STATUS_BYTES);
    SAME(world, WORLD), SAME(null_communicator, MPI_COMM_NULL), SAME(in_place, MPI_IN_PLACE);
    SAME(ignored_status, MPI_STATUS_IGNORE), SAME(ignored_status, MPI_STATUSES_IGNORE);
    SAME(no_process, MPI_PROC_NULL), SAME(root_itself, MPI_ROOT), SAME(many_threads, MPI_THREAD_MULTIPLE);
    SAME(error_in_status, MPI_ERR_IN_STATUS), SAME(error_pending, MPI_ERR_PENDING),
        SAME(error_truncated, MPI_ERR_TRUNCATE);
    SAME(cartesian, MPI_CART), SAME(graph, MPI_GRAPH), SAME(distributed_graph, MPI_DIST_GRAPH);
    CHECK(MPI_OK == MPI_SUCCESS && MPI_ANY_SOURCE < 0 && MPI_ANY_TAG < 0 && MPI_UNDEFINED < 0);
    check_status(12, 1);
    check_status(((MPI_Count)5 << 32) + 0x80000003, 0);

    struct mpi_function function;
    for (size_t position = 0; table_next(&library, &position, &function); puts("")) {
        printf("%s", function.name);
        for (int letter = 'A'; letter < LAST_PARAMETER; letter++)
            if (function.positions[letter - 'A']) printf(" %c%d", letter, function.positions[letter - 'A'] - 1);
    }
    return MPI_Finalize();
}
