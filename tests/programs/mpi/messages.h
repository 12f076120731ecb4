/* Point-to-point calls round a ring. Receives have room for more than they get. */
#include "expect.h"

static MPI_Request requests[40];
static MPI_Status statuses[40];

#define POST(bytes, tag, request)                                                                                      \
    MOVE(RECEIVED, bytes, Irecv, in + 20 * (tag), 20, MPI_INT, previous, tag, WORLD, &(request))
#define ISEND(count, tag, request) MOVE(SENT, 4 * (count), Isend, out, count, MPI_INT, next, tag, WORLD, &(request))

STEP send_modes(void) {
    static char buffer[1000 + 3 * MPI_BSEND_OVERHEAD];
    void *detached;
    int bytes;
    MPI_Buffer_attach(buffer, sizeof buffer);
    for (int tag = 1; tag <= 8; tag++) POST(4 * tag, tag, requests[tag]);
    CALL(Barrier, WORLD);
    MOVE(SENT, 4, Send, out, 1, MPI_INT, next, 1, WORLD);
    MOVE(SENT, 8, Bsend, out, 2, MPI_INT, next, 2, WORLD);
    MOVE(SENT, 12, Rsend, out, 3, MPI_INT, next, 3, WORLD);
    MOVE(SENT, 16, Ssend, out, 4, MPI_INT, next, 4, WORLD);
    ISEND(5, 5, requests[0]);
    MOVE(SENT, 24, Ibsend, out, 6, MPI_INT, next, 6, WORLD, &requests[9]);
    MOVE(SENT, 28, Irsend, out, 7, MPI_INT, next, 7, WORLD, &requests[10]);
    MOVE(SENT, 32, Issend, out, 8, MPI_INT, next, 8, WORLD, &requests[11]);
    CALL(Waitall, 12, requests, MPI_STATUSES_IGNORE);
    CALL(Buffer_detach, &detached, &bytes);
}

STEP exchanges(void) {
    MPI_Datatype column;
    MPI_Type_vector(5, 1, 7, MPI_INT, &column);
    MPI_Type_commit(&column);
    NOTE(Sendrecv, RECEIVED, 20 * (previous + 1));
    MOVE(SENT, 20 * (rank + 1), Sendrecv, out, rank + 1, column, next, 1, in, 99, MPI_INT, previous, 1, WORLD,
         MPI_STATUS_IGNORE);
    NOTE(Sendrecv_replace, RECEIVED, 40);
    MOVE(SENT, 40, Sendrecv_replace, in, 2, column, next, 2, previous, 2, WORLD, statuses);
    CHECK(statuses[0].MPI_SOURCE == previous && statuses[0].MPI_TAG == 2);
    MPI_Type_free(&column);

    CALL(Send, out, 9, MPI_INT, MPI_PROC_NULL, 0, WORLD);
    CALL(Recv, in, 9, MPI_INT, MPI_PROC_NULL, 0, WORLD, MPI_STATUS_IGNORE);
    CALL(Isend, out, 9, MPI_INT, MPI_PROC_NULL, 0, WORLD, &requests[0]);
    CALL(Irecv, in, 9, MPI_INT, MPI_PROC_NULL, 0, WORLD, &requests[1]);
    ISEND(0, 3, requests[2]);
    CALL(Recv, in, 9, MPI_INT, previous, 3, WORLD, MPI_STATUS_IGNORE);
    CALL(Waitall, 3, requests, statuses);
}

STEP wildcards(void) {
    CALL(Barrier, WORLD);
    if (rank) MOVE(SENT, 4 * rank, Send, out, rank, MPI_INT, 0, 50 + rank, WORLD);
    if (!rank) {
        MOVE(RECEIVED, 0, Irecv, in, 9, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &requests[0]);
        CALL(Recv, in + 9, 9, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, statuses);
        WAIT(requests[0]);
        NOTE(Recv, RECEIVED, 4 * statuses[0].MPI_SOURCE);
        NOTE(Irecv, RECEIVED, 4 * (3 - statuses[0].MPI_SOURCE));
    }
    CALL(Barrier, WORLD);
}

/* More than the wrapper has room for on the stack, and with a null request among them. */
STEP start_many(void) {
    for (int i = 0; i < 10; i++) POST(4 * i, i, requests[i]), ISEND(i, i, requests[10 + i]);
    requests[20] = MPI_REQUEST_NULL;
}

STEP completions(void) {
    int flag, index, count, indices[21];
    start_many();
    for (int i = 0; i <= 20; i++) CALL(Waitany, 21, requests, &index, MPI_STATUS_IGNORE);
    start_many();
    for (count = 0; count != MPI_UNDEFINED;) CALL(Waitsome, 21, requests, &count, indices, MPI_STATUSES_IGNORE);
    start_many();
    for (int i = 0; i <= 20; i++) POLL(flag, Testany, 21, requests, &index, &flag, statuses);
    start_many();
    for (count = 0; count != MPI_UNDEFINED;) POLL(count, Testsome, 21, requests, &count, indices, statuses);
    start_many();
    POLL(flag, Testall, 21, requests, &flag, MPI_STATUSES_IGNORE);
    start_many();
    POLL(flag, Request_get_status, requests[3], &flag, statuses);
    for (int i = 0; i <= 20; i++) POLL(flag, Test, &requests[i], &flag, MPI_STATUS_IGNORE);
}

STEP persistent(void) {
    CALL(Recv_init, in, 20, MPI_INT, previous, MPI_ANY_TAG, WORLD, &requests[0]);
    CALL(Send_init, out, 7, MPI_INT, next, 1, WORLD, &requests[1]);
    CALL(Ssend_init, out, 3, MPI_INT, next, 2, WORLD, &requests[2]);
    for (int round = 0; round < 3; round++) {
        NOTE(Startall, RECEIVED, 28);
        MOVE(SENT, 28, Startall, 2, requests);
        CALL(Waitall, 3, requests, MPI_STATUSES_IGNORE); /* the third is not active */
    }
    MOVE(RECEIVED, 12, Start, &requests[0]);
    MOVE(SENT, 12, Start, &requests[2]);
    for (int i = 0; i < 3; i++) WAIT(requests[i]), CALL(Request_free, &requests[i]);
}

STEP probes(void) {
    int flag;
    MPI_Message first, second;
    for (int i = 0; i < 3; i++) ISEND(i + 1, 5, requests[i]);
    CALL(Probe, previous, 5, WORLD, MPI_STATUS_IGNORE);
    POLL(flag, Iprobe, MPI_ANY_SOURCE, 5, WORLD, &flag, MPI_STATUS_IGNORE);
    CALL(Mprobe, MPI_ANY_SOURCE, 5, WORLD, &first, MPI_STATUS_IGNORE);
    POLL(flag, Improbe, previous, 5, WORLD, &flag, &second, statuses);
    /* In the opposite order to the one they were matched in. */
    MOVE(RECEIVED, 12, Recv, in, 9, MPI_INT, previous, 5, WORLD, MPI_STATUS_IGNORE);
    MOVE(RECEIVED, 8, Imrecv, in, 9, MPI_INT, &second, &requests[3]);
    MOVE(RECEIVED, 4, Mrecv, in + 9, 9, MPI_INT, &first, MPI_STATUS_IGNORE);
    CALL(Waitall, 4, requests, MPI_STATUSES_IGNORE);
    CALL(Mprobe, MPI_PROC_NULL, 0, WORLD, &first, MPI_STATUS_IGNORE);
    CALL(Mrecv, in, 9, MPI_INT, &first, MPI_STATUS_IGNORE);
}

STEP cancellation(void) {
    POST(0, 30, requests[0]);
    CALL(Cancel, &requests[0]);
    WAIT(requests[0]);
    CALL(Barrier, WORLD);
    POST(8, 30, requests[0]);
    ISEND(2, 30, requests[1]);
    CALL(Request_free, &requests[1]);
    WAIT(requests[0]);
}

STEP newer_forms(void) {
#if MPI_VERSION >= 4
    MOVE(RECEIVED, 24, Irecv_c, in, 20, MPI_INT, previous, 1, WORLD, &requests[0]);
    MOVE(SENT, 24, Send_c, out, 6, MPI_INT, next, 1, WORLD);
    WAIT(requests[0]);
    MPI_Count counts[] = {1, 2, 3};
    MPI_Aint places[] = {0, 10, 20};
    MOVE(COLLECTIVE, 4 * counts[rank], Allgatherv_c, MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, in, counts, places, MPI_INT,
         WORLD);

    NOTE(Isendrecv, RECEIVED, 20);
    MOVE(SENT, 20, Isendrecv, out, 5, MPI_INT, next, 2, in, 5, MPI_INT, previous, 2, WORLD, &requests[0]);
    WAIT(requests[0]);

    CALL(Precv_init, in, 2, 3, MPI_INT, previous, 3, WORLD, MPI_INFO_NULL, &requests[0]);
    CALL(Psend_init, out, 2, 3, MPI_INT, next, 3, WORLD, MPI_INFO_NULL, &requests[1]);
    NOTE(Startall, RECEIVED, 24);
    MOVE(SENT, 24, Startall, 2, requests);
    CALL(Pready_range, 0, 1, requests[1]);
    CALL(Waitall, 2, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < 2; i++) CALL(Request_free, &requests[i]);
#endif
}
