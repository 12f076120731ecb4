/* Communicators, windows and files: who is in them, and a name for each that all its members arrive at by themselves.
 */
#include <stdlib.h>
#include <string.h>

#include "core/definitions.h"
#include "core/settings.h"
#include "core/store.h"
#include "mpi/objects.h"

enum { BIRTH_SLOTS = 1 << 16, BIRTH_PROBES = 64, RUNS_IN_A_BLOCK = 128 };

static bool has_world;
static int first_of_world; /* the rank in the job of MPI's rank 0 */
static uint32_t numbered;

void communicators_start(void) {
    int rank = 0, size = 0;
    has_world = mpi.ask.Comm_rank(mpi.world, &rank) == MPI_OK && mpi.ask.Comm_size(mpi.world, &size) == MPI_OK;
    if (!has_world) return;
    /* Under torchrun, or the launcher of another MPI, every process would be rank 0. */
    if (size == 1 && (settings.rank > 0 || settings.job_size > 1)) {
        first_of_world = settings.rank;
        complain("MPI sees each rank as a job of its own; if that is not meant, use the launcher of the program's MPI");
        return;
    }
    settings.quiet |= settings.rank < 0 && rank > 0;
    store_header->rank = settings.rank = rank;
    store_header->job_size = settings.job_size = (uint32_t)size;
}

struct members {
    int count;
    int *ranks; /* in the job */
};

static struct members members_of(handle name, int (*get_group)(handle, handle *)) {
    struct members members = {0};
    handle group = 0, world_group = 0;
    if (get_group(name, &group) != MPI_OK) return members;
    mpi.ask.Group_size(group, &members.count);
    int *ranks = members.ranks = malloc((size_t)members.count * 2 * sizeof *ranks + 1), *own = ranks + members.count;
    for (int i = 0; ranks && i < members.count; i++) ranks[i] = -1, own[i] = i;
    if (ranks && has_world && mpi.ask.Comm_group(mpi.world, &world_group) == MPI_OK) {
        /* Open MPI takes quadratic time to translate. */
        if (group == world_group)
            memcpy(ranks, own, (size_t)members.count * sizeof *ranks);
        else
            mpi.ask.Group_translate_ranks(group, members.count, own, world_group, ranks);
        mpi.ask.Group_free(&world_group);
    }
    for (int i = 0; ranks && i < members.count; i++) ranks[i] = ranks[i] < 0 ? -1 : first_of_world + ranks[i];
    mpi.ask.Group_free(&group);
    return members;
}

static uint64_t hash_of(struct members members) {
    uint64_t hash = 0;
    for (int i = 0; i < members.count; i++) hash = hash_mix(hash + 1, (uint64_t)members.ranks[i]);
    return hash;
}

static struct hs_rank_run run_from(struct members members, int start) {
    const int *ranks = members.ranks + start;
    struct hs_rank_run run = {ranks[0], start + 1 < members.count ? ranks[1] - ranks[0] : 0, 1};
    while (start + (int)run.count < members.count && ranks[run.count] - ranks[run.count - 1] == run.step) run.count++;
    return run;
}

static void write_members(const struct communicator *communicator, struct members members) {
    struct hs_communicator record = {communicator->identity, (uint32_t)communicator->size,
                                     communicator->is_inter ? (uint32_t)communicator->peers : 0};
    for (int start = 0; start < members.count;) {
        struct hs_rank_run runs[RUNS_IN_A_BLOCK];
        size_t count = 0;
        for (; count < COUNT(runs) && start < members.count; start += (int)runs[count++].count)
            runs[count] = run_from(members, start);
        define_communicator(communicator->number, &record, runs, count);
    }
}

/* How many communicators this process has made before with the same key. */
static uint64_t count_birth(uint64_t key) {
    static struct birth { uint64_t key, count; } * births;
    if (!births && !(births = sys_allocate(BIRTH_SLOTS * sizeof *births))) return 0;
    struct birth *birth = &births[key % BIRTH_SLOTS];
    for (int probe = 1; probe < BIRTH_PROBES && birth->count && birth->key != key; probe++)
        birth = &births[(key + (uint64_t)probe) % BIRTH_SLOTS];
    if (birth->key != key) *birth = (struct birth){key, 0};
    return birth->count++;
}

static void set_peers(struct communicator *communicator, struct members *peers) {
    struct hs_rank_run run = peers->count ? run_from(*peers, 0) : (struct hs_rank_run){0};
    communicator->peers = peers->count;
    communicator->first = run.first;
    communicator->step = run.step;
    if ((int)run.count == peers->count) return;
    communicator->ranks = peers->ranks;
    peers->ranks = NULL;
}

static struct communicator *describe(handle name, uint64_t parent) {
    int is_inter = 0;
    mpi.ask.Comm_test_inter(name, &is_inter);
    struct members local = members_of(name, mpi.ask.Comm_group);
    struct members remote = is_inter ? members_of(name, mpi.ask.Comm_remote_group) : (struct members){0};
    struct communicator *communicator =
        local.ranks && (remote.ranks || !is_inter) ? malloc(sizeof *communicator) : NULL;
    if (communicator) {
        uint64_t key = hash_mix(parent, hash_of(local) + hash_of(remote));
        *communicator = (struct communicator){.number = ++numbered, .size = local.count, .neighbours = -1};
        communicator->identity = settings.trace ? hash_mix(key, count_birth(key)) : 0;
        communicator->is_inter = is_inter;
        communicator->peers = is_inter ? remote.count : local.count;
        mpi.ask.Comm_rank(name, &communicator->rank);
        if (settings.trace) write_members(communicator, local), write_members(communicator, remote);
        set_peers(communicator, is_inter ? &remote : &local);
    }
    free(local.ranks);
    free(remote.ranks);
    return communicator;
}

void communicator_release(struct communicator *communicator) {
    if (communicator->users-- > 1) return;
    int program_errno = errno;
    free(communicator->ranks);
    free(communicator);
    errno = program_errno;
}

struct communicator *communicator_add(enum object_kind kind, handle name, handle members, uint64_t parent) {
    /* Libraries free their private communicators in attribute callbacks, where the shim does not see it. */
    struct object *stale = kind == COMMUNICATOR_OBJECT ? object_find(kind, name, UINT64_MAX) : NULL;
    int program_errno = errno;
    if (stale) object_remove(stale);
    struct communicator *communicator = describe(members, parent);
    if (communicator && !object_add(kind, name, communicator)) {
        communicator_release(communicator);
        communicator = NULL;
    }
    errno = program_errno;
    return communicator;
}

int communicator_neighbours(struct communicator *communicator, handle name) {
    if (communicator->neighbours >= 0) return communicator->neighbours;
    int kind = 0, count = 0;
    mpi.ask.Topo_test(name, &kind);
    if (kind == mpi.cartesian) mpi.ask.Cartdim_get(name, &count);
    if (kind == mpi.graph) mpi.ask.Graph_neighbors_count(name, communicator->rank, &count);
    if (kind == mpi.distributed_graph) mpi.ask.Dist_graph_neighbors_count(name, &(int){0}, &count, &(int){0});
    return communicator->neighbours = kind == mpi.cartesian ? 2 * count : count;
}
