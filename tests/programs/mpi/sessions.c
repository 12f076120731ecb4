/* Uses MPI without ever calling MPI_Init. */
#include "expect.h"

int main(void) {
    MPI_Session session;
    MPI_Group group;
    MPI_Comm all;
    expected = fopen("expected.0", "w");
    CALL(Session_init, MPI_INFO_NULL, MPI_ERRORS_RETURN, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    CALL(Comm_create_from_group, group, "all", MPI_INFO_NULL, MPI_ERRORS_RETURN, &all);
    MPI_Comm none;
    CALL(Comm_split, all, MPI_UNDEFINED, 0, &none);
    NOTE(Sendrecv, RECEIVED, 12);
    MOVE(SENT, 12, Sendrecv, out, 3, MPI_INT, 0, 0, in, 9, MPI_INT, 0, 0, all, MPI_STATUS_IGNORE);
    MPI_Group_free(&group);
    CALL(Comm_free, &all);
    CALL(Session_finalize, &session);
    return 0;
}
