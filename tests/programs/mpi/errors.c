/* Wrong calls under MPI_ERRORS_RETURN, on one rank. It prints what each returns. */
#include "expect.h"

#define FAIL(name, ...) show(#name, TRY(name, __VA_ARGS__))

static void show(const char *name, int code) {
    CHECK(code != MPI_SUCCESS);
    MPI_Error_class(code, &code);
    printf("%s %d\n", name, code);
}

STEP wrong_arguments(void) {
    MPI_Request request;
    MPI_Comm nothing = MPI_COMM_NULL;
    FAIL(Send, out, 1, MPI_INT, 99, 0, WORLD);
    FAIL(Send, out, -1, MPI_INT, 0, 0, WORLD);
    FAIL(Send, out, 1, MPI_DATATYPE_NULL, 0, 0, WORLD);
    FAIL(Isend, out, 1, MPI_INT, 0, 0, MPI_COMM_NULL, &request);
    FAIL(Bcast, out, 1, MPI_INT, 99, WORLD);
    FAIL(Wait, NULL, MPI_STATUS_IGNORE);
#ifndef MPI_ABI_VERSION /* where MPICH does not check this */
    FAIL(Waitall, 2, NULL, MPI_STATUSES_IGNORE);
#endif
    FAIL(Comm_free, &nothing);

    /* The request outlives the call that fails. */
    MOVE(RECEIVED, 8, Irecv, in, 2, MPI_INT, 0, 1, WORLD, &request);
    FAIL(Test, &request, NULL, MPI_STATUS_IGNORE);
    MOVE(SENT, 8, Send, out, 2, MPI_INT, 0, 1, WORLD);
    WAIT(request);
}

/* The messages are too long, and have arrived all the same. How much of each was kept is up to the library. */
STEP truncation(void) {
    MPI_Request requests[2];
    MPI_Status status;
    int index;
    for (int form = 0; form < 4; form++) {
        MOVE(SENT, 8, Isend, out, 2, MPI_INT, 0, 2, WORLD, &requests[0]);
        if (form) CALL(Irecv, in, 1, MPI_INT, 0, 2, WORLD, &requests[1]);
        if (form == 0) FAIL(Recv, in, 1, MPI_INT, 0, 2, WORLD, MPI_STATUS_IGNORE);
        if (form == 1) FAIL(Wait, &requests[1], MPI_STATUS_IGNORE);
        if (form == 2) FAIL(Waitany, 1, &requests[1], &index, MPI_STATUS_IGNORE);
        if (form == 3) FAIL(Waitall, 1, &requests[1], &status);
        WAIT(requests[0]);
    }
}

int main(void) {
    begin(MPI_THREAD_SINGLE);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    wrong_arguments(), truncation();
    MPI_Finalize();
    return 0;
}
