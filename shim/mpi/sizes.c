/* Only the arguments that the standard makes significant on this process are read. */
#include "mpi/recording.h"

static inline int64_t count_in(struct arguments given, enum parameter count, enum parameter counts, int index) {
    bool is_wide = given.function->has_wide_counts || has(given, PARTITIONS);
    if (has(given, count)) return is_wide ? *place_of(given, count) : int_of(given, count);
    if (!has(given, counts)) return 1;
    return is_wide ? ((const int64_t *)address_of(given, counts))[index]
                   : ((const int *)address_of(given, counts))[index];
}

static int recipients(struct arguments given, struct communicator *communicator) {
    switch (given.function->role) {
    case COLLECTIVE_TO_PEERS: return communicator->peers;
    case COLLECTIVE_TO_GROUP: return communicator->size;
    case COLLECTIVE_TO_NEIGHBOURS: return communicator_neighbours(communicator, handle_of(given, COMMUNICATOR));
    default: return 0;
    }
}

uint64_t size_of_data(struct arguments given, struct communicator *communicator) {
    enum role role = given.function->role;
    if (!has(given, TYPE) && !has(given, TYPES)) return 0;
    bool is_in_place = has(given, BUFFER) && (uintptr_t)address_of(given, BUFFER) == mpi.in_place;
    enum parameter count = is_in_place ? OTHER_COUNT : COUNT_, counts = is_in_place ? OTHER_COUNTS : COUNTS;
    enum parameter type = is_in_place ? OTHER_TYPE : TYPE, types = is_in_place ? OTHER_TYPES : TYPES;
    if (role < COLLECTIVE || role >= ONE_SIDED) {
        int64_t partitions = has(given, PARTITIONS) ? int_of(given, PARTITIONS) : 1;
        return abi_bytes(partitions * count_in(given, count, counts, 0), handle_of(given, type));
    }

    /* Between two groups, the root's own takes no part, and a root that gathers or scatters has no share of its own. */
    int root = has(given, ROOT) ? int_of(given, ROOT) : 0;
    if (!communicator || root == mpi.no_process || (root == mpi.root_itself && has(given, BUFFER))) return 0;
    if (role == COLLECTIVE)
        return abi_bytes(count_in(given, count, counts, communicator->rank), handle_of(given, type));

    int64_t items = 0;
    uint64_t bytes = 0;
    for (int peer = recipients(given, communicator); peer--;) {
        if (has(given, count)) return abi_bytes((peer + 1) * count_in(given, count, counts, 0), handle_of(given, type));
        if (has(given, types))
            bytes +=
                abi_bytes(count_in(given, count, counts, peer), abi_handle_in(address_of(given, types), (size_t)peer));
        else
            items += count_in(given, count, counts, peer);
    }
    return items ? abi_bytes(items, handle_of(given, type)) : bytes;
}

uint64_t size_of_room_in_exchange(struct arguments given) {
    if (!has(given, OTHER_TYPE)) return size_of_data(given, NULL);
    return abi_bytes(count_in(given, OTHER_COUNT, OTHER_COUNTS, 0), handle_of(given, OTHER_TYPE));
}
