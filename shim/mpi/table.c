/* Every wrapped function. Those that only look something up or describe a datatype are left alone. */
#include "core/text.h"
#include "mpi/functions.h"

/* A row stands for each of these forms that the library has, and for its large-count twin. */
enum form { BLOCKING = 1, NON_BLOCKING = 2, PERSISTENT = 4, ALL_FORMS = 7 };

static const struct row {
    char name[32];
    char parameters[MOST_PARAMETERS + 1];
    uint8_t role, forms;
} rows[] = {
#define ONE(name, parameters, role)                                                                                    \
    { #name, parameters, role, BLOCKING }
#define TWO(name, parameters, role)                                                                                    \
    { #name, parameters, role, BLOCKING | NON_BLOCKING }
#define ALL(name, parameters, role)                                                                                    \
    { #name, parameters, role, ALL_FORMS }
    ONE(Init, "", STARTS_MPI),
    ONE(Init_thread, "", STARTS_MPI),
    ONE(Session_init, "", STARTS_SESSION),
    ONE(Finalize, "", ENDS_MPI),
    ONE(Session_finalize, "", PLAIN),
    ONE(Abort, "", PLAIN),

    ALL(Send, ".ndptc", TRANSFERS),
    ALL(Bsend, ".ndptc", TRANSFERS),
    ALL(Rsend, ".ndptc", TRANSFERS),
    ALL(Ssend, ".ndptc", TRANSFERS),
    ALL(Recv, "...PTcs", TRANSFERS),
    TWO(Mrecv, "...xs", TRANSFERS),
    TWO(Sendrecv, ".ndpt.mePTcs", TRANSFERS),
    TWO(Sendrecv_replace, ".ndptPTcs", TRANSFERS),
    {"Psend", ".kndptc.", TRANSFERS, PERSISTENT},
    {"Precv", "....PTc.", TRANSFERS, PERSISTENT},
    ONE(Pready, "", PLAIN),
    ONE(Pready_list, "", PLAIN),
    ONE(Pready_range, "", PLAIN),
    ONE(Parrived, "..g", INSPECTS),
    ONE(Probe, "PTcs", PROBES),
    ONE(Iprobe, "PTcgs", PROBES),
    ONE(Mprobe, "PTcxs", PROBES),
    ONE(Improbe, "PTcgxs", PROBES),
    ONE(Buffer_detach, "", PLAIN),

    ONE(Wait, "Qs", COMPLETES),
    ONE(Waitall, "LQS", COMPLETES),
    ONE(Waitany, "LQis", COMPLETES_ANY),
    ONE(Waitsome, "LQiIS", COMPLETES_SOME),
    ONE(Test, "Qgs", COMPLETES),
    ONE(Testall, "LQgS", COMPLETES),
    ONE(Testany, "LQigs", COMPLETES_ANY),
    ONE(Testsome, "LQiIS", COMPLETES_SOME),
    ONE(Request_get_status, ".g", INSPECTS),
    ONE(Request_get_status_all, "..g", INSPECTS),
    ONE(Request_get_status_any, "...g", INSPECTS),
    ONE(Request_get_status_some, "..g", INSPECTS),
    ONE(Start, "Q", STARTS_REQUESTS),
    ONE(Startall, "LQ", STARTS_REQUESTS),
    ONE(Request_free, "Q", FREES_REQUEST),
    ONE(Cancel, "", PLAIN),

    ALL(Barrier, "c", COLLECTIVE),
    ALL(Bcast, ".ndrc", COLLECTIVE),
    ALL(Reduce, "..nd.rc", COLLECTIVE),
    ALL(Allreduce, "..nd.c", COLLECTIVE),
    ALL(Scan, "..nd.c", COLLECTIVE),
    ALL(Exscan, "..nd.c", COLLECTIVE),
    ALL(Gather, "bnd.merc", COLLECTIVE),
    ALL(Gatherv, "bnd.M.erc", COLLECTIVE),
    ALL(Scatter, ".mebndrc", COLLECTIVE),
    ALL(Scatterv, ".M.ebndrc", COLLECTIVE),
    ALL(Allgather, "bnd.mec", COLLECTIVE),
    ALL(Allgatherv, "bnd.M.ec", COLLECTIVE),
    ALL(Alltoall, "bnd.mec", COLLECTIVE_TO_PEERS),
    ALL(Alltoallv, "bN.d.M.ec", COLLECTIVE_TO_PEERS),
    ALL(Alltoallw, "bN.D.M.Ec", COLLECTIVE_TO_PEERS),
    ALL(Reduce_scatter, "..Nd.c", COLLECTIVE_TO_GROUP),
    ALL(Reduce_scatter_block, "..nd.c", COLLECTIVE_TO_GROUP),
    ALL(Neighbor_allgather, ".nd...c", COLLECTIVE),
    ALL(Neighbor_allgatherv, ".nd....c", COLLECTIVE),
    ALL(Neighbor_alltoall, ".nd...c", COLLECTIVE_TO_NEIGHBOURS),
    ALL(Neighbor_alltoallv, ".N.d....c", COLLECTIVE_TO_NEIGHBOURS),
    ALL(Neighbor_alltoallw, ".N.D....c", COLLECTIVE_TO_NEIGHBOURS),

    ONE(Comm_dup, "cC", COLLECTIVE),
    ONE(Comm_dup_with_info, "c.C", COLLECTIVE),
    ONE(Comm_idup, "cCq", COLLECTIVE),
    ONE(Comm_idup_with_info, "c.Cq", COLLECTIVE),
    ONE(Comm_create, "c.C", COLLECTIVE),
    ONE(Comm_split, "c..C", COLLECTIVE),
    ONE(Comm_split_type, "c...C", COLLECTIVE),
    ONE(Cart_create, "c....C", COLLECTIVE),
    ONE(Cart_sub, "c.C", COLLECTIVE),
    ONE(Graph_create, "c....C", COLLECTIVE),
    ONE(Dist_graph_create, "c.......C", COLLECTIVE),
    ONE(Dist_graph_create_adjacent, "c........C", COLLECTIVE),
    ONE(Intercomm_merge, "c.C", COLLECTIVE),
    ONE(Comm_create_group, "..tC", CREATES_IN_GROUP),
    ONE(Comm_create_from_group, "....C", CREATES_IN_GROUP),
    ONE(Intercomm_create, ".....C", CREATES_IN_GROUP),
    ONE(Intercomm_create_from_groups, ".......C", CREATES_IN_GROUP),
    ONE(Comm_spawn, "", PLAIN),
    ONE(Comm_spawn_multiple, "", PLAIN),
    ONE(Comm_accept, "", PLAIN),
    ONE(Comm_connect, "", PLAIN),
    ONE(Comm_join, "", PLAIN),
    ONE(Comm_free, "C", FREES),
    ONE(Comm_disconnect, "C", FREES),

    ONE(Win_create, "....cW", COLLECTIVE),
    ONE(Win_create_dynamic, ".cW", COLLECTIVE),
    ONE(Win_allocate, "...c.W", COLLECTIVE),
    ONE(Win_allocate_shared, "...c.W", COLLECTIVE),
    ONE(Win_free, "W", FREES),
    ONE(Win_fence, ".w", COLLECTIVE),
    ONE(Put, ".ndp...w", ONE_SIDED),
    ONE(Rput, ".ndp...wq", ONE_SIDED),
    ONE(Get, ".ndp...w", ONE_SIDED),
    ONE(Rget, ".ndp...wq", ONE_SIDED),
    ONE(Accumulate, ".ndp....w", ONE_SIDED),
    ONE(Raccumulate, ".ndp....wq", ONE_SIDED),
    ONE(Get_accumulate, "......p.nd.w", ONE_SIDED),
    ONE(Rget_accumulate, "......p.nd.wq", ONE_SIDED),
    ONE(Fetch_and_op, "..dp..w", ONE_SIDED),
    ONE(Compare_and_swap, "...dp.w", ONE_SIDED),
    ONE(Win_post, "", PLAIN),
    ONE(Win_start, "", PLAIN),
    ONE(Win_complete, "", PLAIN),
    ONE(Win_wait, "", PLAIN),
    ONE(Win_test, ".g", INSPECTS),
    ONE(Win_lock, "", PLAIN),
    ONE(Win_lock_all, "", PLAIN),
    ONE(Win_unlock, "", PLAIN),
    ONE(Win_unlock_all, "", PLAIN),
    ONE(Win_flush, "", PLAIN),
    ONE(Win_flush_all, "", PLAIN),
    ONE(Win_flush_local, "", PLAIN),
    ONE(Win_flush_local_all, "", PLAIN),
    ONE(Win_sync, "", PLAIN),

    ONE(File_open, "c...F", COLLECTIVE),
    ONE(File_close, "F", FREES),
    ONE(File_set_view, "f", COLLECTIVE),
    ONE(File_set_size, "f", COLLECTIVE),
    ONE(File_set_info, "f", COLLECTIVE),
    ONE(File_set_atomicity, "f", COLLECTIVE),
    ONE(File_preallocate, "f", COLLECTIVE),
    ONE(File_seek_shared, "f", COLLECTIVE),
    ONE(File_sync, "f", COLLECTIVE),
    ONE(File_seek, "", PLAIN),
    ONE(File_get_size, "", PLAIN),
    ONE(File_get_position_shared, "", PLAIN),
    ONE(File_delete, "", PLAIN),
/* Only the collective forms name their file. */
#define FILE_ACCESS(verb, role)                                                                                        \
    ONE(File_##verb, "..nds", role), ONE(File_i##verb, "..ndq", role), ONE(File_##verb##_at, "...nds", role),          \
        ONE(File_i##verb##_at, "...ndq", role), ONE(File_##verb##_shared, "..nds", role),                              \
        ONE(File_i##verb##_shared, "..ndq", role), ONE(File_##verb##_all, "f.nds", role),                              \
        ONE(File_i##verb##_all, "f.ndq", role), ONE(File_##verb##_at_all, "f..nds", role),                             \
        ONE(File_i##verb##_at_all, "f..ndq", role), ONE(File_##verb##_ordered, "f.nds", role),                         \
        ONE(File_##verb##_all_begin, "f.nd", role), ONE(File_##verb##_at_all_begin, "f..nd", role),                    \
        ONE(File_##verb##_ordered_begin, "f.nd", role), ONE(File_##verb##_all_end, "", PLAIN),                         \
        ONE(File_##verb##_at_all_end, "", PLAIN), ONE(File_##verb##_ordered_end, "", PLAIN)
    FILE_ACCESS(read, READS_FILE),
    FILE_ACCESS(write, WRITES_FILE),
};

static void set_name(struct mpi_function *function, const struct row *row, enum form form) {
    struct text name = TEXT_IN(function->name);
    text_add(&name, form == NON_BLOCKING ? "PMPI_I" : "PMPI_");
    text_add(&name, row->name);
    if (form == NON_BLOCKING) function->name[strlen("PMPI_I")] += 'a' - 'A';
    text_add(&name, form == PERSISTENT ? "_init" : "");
    text_add(&name, function->has_wide_counts ? "_c" : "");
}

/* In the other forms a request takes the place of the status, and a persistent collective has an info before it. */
static void set_positions(struct mpi_function *function, const struct row *row, enum form form) {
    int8_t count = 0;
    for (const char *letter = row->parameters; *letter && (form == BLOCKING || *letter != STATUS); letter++, count++)
        if (*letter != '.') function->positions[*letter - 'A'] = (int8_t)(count + 1);
    if (form == PERSISTENT && row->role >= COLLECTIVE) count++;
    if (form != BLOCKING) function->positions[NEW_REQUEST - 'A'] = (int8_t)(count + 1);
}

bool table_next(const struct library *library, size_t *position, struct mpi_function *function) {
    enum { VARIANTS = 6 };
    while (*position < COUNT(rows) * VARIANTS) {
        const struct row *row = &rows[*position / VARIANTS];
        size_t variant = (*position)++ % VARIANTS;
        enum form form = 1 << variant / 2;
        if (!(row->forms & form)) continue;
        *function = (struct mpi_function){.role = row->role, .has_wide_counts = variant % 2};
        set_name(function, row, form);
        if (!(function->real = library_symbol(library, function->name))) continue;
        set_positions(function, row, form);
        struct arguments shape = {function, NULL};
        function->status = (int8_t)(function->positions[STATUS - 'A'] + function->positions[STATUSES - 'A']);
        for (const char *letter = row->role == FREES ? "CWF" : row->role == PROBES ? "" : "Qx"; *letter; letter++)
            function->overwritten = (int8_t)(function->overwritten + function->positions[*letter - 'A']);
        function->is_persistent = form == PERSISTENT;
        function->is_poll = has(shape, FLAG) || text_after(row->name, "Testsome", sizeof "Testsome");
        function->is_quick = row->role == TRANSFERS && form != BLOCKING;
        if (function->is_poll) function->verdict = function->positions[(has(shape, FLAG) ? FLAG : INDEX) - 'A'];
        function->label = (struct label){.name = function->name + strlen("P"), .kind = HS_LABEL_MPI_CALL};
        return true;
    }
    return false;
}
