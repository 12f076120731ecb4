/* Collectives and communicators, on three ranks. What is not significant on a rank is null there. */
#include "expect.h"

static MPI_Request request;

#if MPI_VERSION >= 4
#define PERSISTENT(bytes, name, ...)                                                                                   \
    (CALL(name##_init, __VA_ARGS__, MPI_INFO_NULL, &request), MOVE(COLLECTIVE, bytes, Start, &request), WAIT(request), \
     CALL(Request_free, &request))
#else
#define PERSISTENT(...) (void)0
#endif

#define EACH_FORM(bytes, name, immediate, ...)                                                                         \
    (MOVE(COLLECTIVE, bytes, name, __VA_ARGS__), MOVE(COLLECTIVE, bytes, immediate, __VA_ARGS__, &request),            \
     WAIT(request), PERSISTENT(bytes, name, __VA_ARGS__))
#define NOTHING 0, MPI_DATATYPE_NULL

static int counts[] = {1, 2, 3}, places[] = {0, 40, 80}, twos[] = {2, 2, 2};

STEP collectives(void) {
    int own = counts[rank], owns[] = {own, own, own};
    MPI_Datatype types[] = {MPI_CHAR, MPI_SHORT, MPI_INT}, own_types[] = {types[rank], types[rank], types[rank]};
    EACH_FORM(0, Barrier, Ibarrier, WORLD);
    EACH_FORM(20, Bcast, Ibcast, in, 5, MPI_INT, 1, WORLD);
    EACH_FORM(24, Reduce, Ireduce, out, in, 6, MPI_INT, MPI_SUM, 2, WORLD);
    EACH_FORM(28, Allreduce, Iallreduce, out, in, 7, MPI_INT, MPI_SUM, WORLD);
    EACH_FORM(32, Scan, Iscan, out, in, 8, MPI_INT, MPI_SUM, WORLD);
    EACH_FORM(36, Exscan, Iexscan, out, in, 9, MPI_INT, MPI_SUM, WORLD);
    EACH_FORM(8, Gather, Igather, out, 2, MPI_INT, in, 2, MPI_INT, 1, WORLD);
    EACH_FORM(4 * own, Gatherv, Igatherv, out, own, MPI_INT, in, counts, places, MPI_INT, 2, WORLD);
    EACH_FORM(12, Scatter, Iscatter, out, 3, MPI_INT, in, 3, MPI_INT, 1, WORLD);
    EACH_FORM(4 * own, Scatterv, Iscatterv, out, counts, places, MPI_INT, in, own, MPI_INT, 0, WORLD);
    EACH_FORM(16, Allgather, Iallgather, out, 4, MPI_INT, in, 4, MPI_INT, WORLD);
    EACH_FORM(4 * own, Allgatherv, Iallgatherv, out, own, MPI_INT, in, counts, places, MPI_INT, WORLD);
    EACH_FORM(60, Alltoall, Ialltoall, out, 5, MPI_INT, in, 5, MPI_INT, WORLD);
    EACH_FORM(24, Alltoallv, Ialltoallv, out, counts, places, MPI_INT, in, owns, places, MPI_INT, WORLD);
    EACH_FORM(17, Alltoallw, Ialltoallw, out, counts, places, types, in, owns, places, own_types, WORLD);
    EACH_FORM(24, Reduce_scatter, Ireduce_scatter, out, in, counts, MPI_INT, MPI_SUM, WORLD);
    EACH_FORM(48, Reduce_scatter_block, Ireduce_scatter_block, out, in, 4, MPI_INT, MPI_SUM, WORLD);
}

STEP in_place(void) {
    int own = counts[rank];
    MPI_Datatype types[] = {MPI_INT, MPI_INT, MPI_INT};
    if (rank == 1) {
        MOVE(COLLECTIVE, 8, Gather, MPI_IN_PLACE, NOTHING, in, 2, MPI_INT, 1, WORLD);
        MOVE(COLLECTIVE, 8, Gatherv, MPI_IN_PLACE, NOTHING, in, counts, places, MPI_INT, 1, WORLD);
        MOVE(COLLECTIVE, 12, Scatter, out, 3, MPI_INT, MPI_IN_PLACE, NOTHING, 1, WORLD);
        MOVE(COLLECTIVE, 8, Scatterv, out, counts, places, MPI_INT, MPI_IN_PLACE, NOTHING, 1, WORLD);
    } else {
        MOVE(COLLECTIVE, 8, Gather, out, 2, MPI_INT, NULL, NOTHING, 1, WORLD);
        MOVE(COLLECTIVE, 4 * own, Gatherv, out, own, MPI_INT, NULL, NULL, NULL, MPI_DATATYPE_NULL, 1, WORLD);
        MOVE(COLLECTIVE, 12, Scatter, NULL, NOTHING, in, 3, MPI_INT, 1, WORLD);
        MOVE(COLLECTIVE, 4 * own, Scatterv, NULL, NULL, NULL, MPI_DATATYPE_NULL, in, own, MPI_INT, 1, WORLD);
    }
    MOVE(COLLECTIVE, 28, Allreduce, MPI_IN_PLACE, in, 7, MPI_INT, MPI_MAX, WORLD);
    MOVE(COLLECTIVE, 16, Allgather, MPI_IN_PLACE, NOTHING, in, 4, MPI_INT, WORLD);
    MOVE(COLLECTIVE, 4 * own, Allgatherv, MPI_IN_PLACE, NOTHING, in, counts, places, MPI_INT, WORLD);
    MOVE(COLLECTIVE, 60, Alltoall, MPI_IN_PLACE, NOTHING, in, 5, MPI_INT, WORLD);
    MOVE(COLLECTIVE, 24, Alltoallv, MPI_IN_PLACE, NULL, NULL, MPI_DATATYPE_NULL, in, twos, places, MPI_INT, WORLD);
    MOVE(COLLECTIVE, 24, Alltoallw, MPI_IN_PLACE, NULL, NULL, NULL, in, twos, places, types, WORLD);
}

STEP among_neighbours(MPI_Comm ring, int degree) {
    MPI_Aint addresses[] = {0, 40};
    MPI_Datatype types[] = {MPI_SHORT, MPI_SHORT};
    EACH_FORM(12, Neighbor_allgather, Ineighbor_allgather, out, 3, MPI_INT, in, 3, MPI_INT, ring);
    EACH_FORM(8, Neighbor_allgatherv, Ineighbor_allgatherv, out, 2, MPI_INT, in, twos, places, MPI_INT, ring);
    EACH_FORM(20 * degree, Neighbor_alltoall, Ineighbor_alltoall, out, 5, MPI_INT, in, 5, MPI_INT, ring);
    EACH_FORM(8 * degree, Neighbor_alltoallv, Ineighbor_alltoallv, out, twos, places, MPI_INT, in, twos, places,
              MPI_INT, ring);
    EACH_FORM(4 * degree, Neighbor_alltoallw, Ineighbor_alltoallw, out, twos, addresses, types, in, twos, addresses,
              types, ring);
    CALL(Comm_free, &ring);
}

STEP topologies(void) {
    MPI_Comm made, line;
    int one = 1, ends[] = {2, 4, 6}, edges[] = {1, 2, 0, 2, 0, 1};
    CALL(Cart_create, WORLD, 1, &size, &one, 0, &made);
    CALL(Cart_sub, made, &one, &line);
    CALL(Comm_free, &made);
    among_neighbours(line, 2);
    CALL(Graph_create, WORLD, 3, ends, edges, 0, &made);
    among_neighbours(made, 2);
    CALL(Dist_graph_create_adjacent, WORLD, 1, &previous, &one, 1, &next, &one, MPI_INFO_NULL, 0, &made);
    among_neighbours(made, 1);
    CALL(Dist_graph_create, WORLD, 1, &rank, &one, &next, &one, MPI_INFO_NULL, 0, &made);
    CALL(Comm_free, &made);
}

/* The sizes differ with the sender, so a message that is credited to the wrong rank finds no match. */
STEP use_and_free(MPI_Comm communicator) {
    if (communicator == MPI_COMM_NULL) return;
    int own, members, bytes;
    MPI_Status status;
    MPI_Comm_rank(communicator, &own);
    MPI_Comm_size(communicator, &members);
    MOVE(SENT, rank + 1, Sendrecv, out, rank + 1, MPI_BYTE, (own + 1) % members, 0, in, 9, MPI_BYTE, MPI_ANY_SOURCE, 0,
         communicator, &status);
    MPI_Get_count(&status, MPI_BYTE, &bytes);
    NOTE(Sendrecv, RECEIVED, bytes);
    MOVE(COLLECTIVE, 4, Bcast, in, 1, MPI_INT, members - 1, communicator);
    CALL(Comm_free, &communicator);
}

STEP communicators(void) {
    MPI_Comm made[8] = {MPI_COMM_NULL};
    MPI_Group everyone, pair;
    int chosen[] = {2, 0};
    MPI_Comm_group(WORLD, &everyone);
    MPI_Group_incl(everyone, 2, chosen, &pair);
    if (rank != 1) CALL(Comm_create_group, WORLD, pair, 7, &made[0]);
    CALL(Comm_create, WORLD, pair, &made[1]);
    CALL(Comm_split, WORLD, 0, next, &made[2]);
    CALL(Comm_split, WORLD, rank ? 5 : MPI_UNDEFINED, -rank, &made[3]);
    CALL(Comm_split_type, WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &made[4]);
    CALL(Comm_dup, WORLD, &made[5]);
    CALL(Comm_dup_with_info, WORLD, MPI_INFO_NULL, &made[6]);
    CALL(Comm_idup, made[2], &made[7], &request);
    WAIT(request);
    for (int i = 0; i < 8; i++) use_and_free(made[i]);
}

STEP two_groups(void) {
    MPI_Comm side, both, merged;
    CALL(Comm_split, WORLD, rank == 1, -rank, &side);
    CALL(Intercomm_create, side, 0, WORLD, rank == 1 ? 2 : 1, 9, &both);
    if (rank == 1) MOVE(SENT, 12, Send, out, 3, MPI_INT, 1, 4, both);
    if (rank == 0) MOVE(RECEIVED, 12, Recv, in, 9, MPI_INT, 0, 4, both, MPI_STATUS_IGNORE);
    int root = rank == 1 ? 1 : rank == 0 ? MPI_ROOT : MPI_PROC_NULL;
    MOVE(COLLECTIVE, rank == 2 ? 0 : 8, Bcast, in, 2, MPI_INT, root, both);
    MOVE(COLLECTIVE, rank == 1 ? 20 : 0, Gather, out, 5, MPI_INT, in, 5, MPI_INT, root, both);
    MOVE(COLLECTIVE, rank == 1 ? 8 : 4, Alltoall, out, 1, MPI_INT, in, 1, MPI_INT, both);
    CALL(Intercomm_merge, both, rank == 1, &merged);
    use_and_free(merged);
    CALL(Comm_free, &both);
    CALL(Comm_free, &side);
}

static int free_private(MPI_Comm communicator, int key, void *value, void *extra) {
    return MPI_Comm_free((MPI_Comm *)value);
}

/* As PETSc and mpi4py do. The handle that was freed out of the shim's sight is then used for other members. */
STEP freed_by_callback(void) {
    MPI_Comm outer, inner, later[2];
    int key;
    CALL(Comm_dup, WORLD, &outer);
    CALL(Comm_dup, WORLD, &inner);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, free_private, &key, NULL);
    MPI_Comm_set_attr(outer, key, &inner);
    CALL(Comm_free, &outer);
    for (int i = 0; i < 2; i++) CALL(Comm_split, WORLD, 0, -rank, &later[i]);
    for (int i = 0; i < 2; i++) use_and_free(later[i]);
}
