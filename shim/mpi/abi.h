/* The MPI library of this process, whichever of the three binary interfaces it has. The shim is built without MPI:
 * every argument of a wrapped function is an integer or a pointer, and so travels as a word. Nothing in this folder may
 * run in a signal handler, unless it says so. */
#pragma once

#include "core/libraries.h"

typedef uintptr_t handle;

enum { MPI_OK = 0 };

/* Not wrapped; the shim asks these, and only about what a call of the program's has just shown to be valid. */
struct mpi_queries {
    int (*Type_size_x)(handle type, int64_t *bytes);
    int (*Query_thread)(int *level);
    int (*Comm_rank)(handle communicator, int *rank);
    int (*Comm_size)(handle communicator, int *size);
    int (*Comm_test_inter)(handle communicator, int *is_inter);
    int (*Comm_group)(handle communicator, handle *group);
    int (*Comm_remote_group)(handle communicator, handle *group);
    int (*Group_size)(handle group, int *size);
    int (*Group_translate_ranks)(handle group, int count, const int *ranks, handle other, int *translated);
    int (*Group_free)(handle *group);
    int (*Topo_test)(handle communicator, int *kind);
    int (*Cartdim_get)(handle communicator, int *dimensions);
    int (*Graph_neighbors_count)(handle communicator, int rank, int *count);
    int (*Dist_graph_neighbors_count)(handle communicator, int *sources, int *destinations, int *is_weighted);
    int (*Get_elements_x)(const void *status, handle type, int64_t *count);
    int (*Test_cancelled)(const void *status, int *is_cancelled);
    handle (*Comm_f2c)(int number);
};

enum mpi_family { MPI_UNKNOWN, MPI_OPEN_MPI, MPI_MPICH, MPI_STANDARD };

struct mpi_abi {
    size_t handle_bytes, status_bytes;
    handle world, null_communicator; /* Open MPI's are addresses, which abi_start asks for */
    uintptr_t in_place, ignored_status;
    enum mpi_family family;
    int no_process, root_itself, many_threads, error_in_status, error_pending, error_truncated;
    int cartesian, graph, distributed_graph;
    struct mpi_queries ask;
};

extern struct mpi_abi mpi __attribute__((visibility("hidden")));

enum { LONGEST_STATUS_BYTES = 32 };

struct mpi_outcome {
    int source, tag, error;
    bool is_cancelled;
    uint64_t bytes;
};

/* Fills in `mpi` if it knows the library. */
bool abi_recognise(const struct library *library);

/* After MPI has started. */
void abi_start(void);

struct mpi_outcome abi_ask_status(const int *words);

static inline struct mpi_outcome abi_read_status(const void *status) {
    const int *words = status;
    if (mpi.family == MPI_MPICH) {
        uint64_t bytes = (uint32_t)words[0] | (uint64_t)((uint32_t)words[1] >> 1) << 32;
        return (struct mpi_outcome){words[2], words[3], words[4], words[1] & 1, bytes};
    }
    if (mpi.family == MPI_OPEN_MPI) {
        uint64_t bytes = (uint32_t)words[4] | (uint64_t)(uint32_t)words[5] << 32;
        return (struct mpi_outcome){words[0], words[1], words[2], words[3], bytes};
    }
    return abi_ask_status(words);
}

/* MPICH, under either interface, keeps more in the upper bits of an error code. */
static inline int abi_error_class(int code) { return mpi.family == MPI_OPEN_MPI ? code : code & 0x7f; }

/* A message that was too long for its buffer has been received all the same. */
static inline bool abi_has_delivered(int code) {
    return code == MPI_OK || abi_error_class(code) == mpi.error_truncated;
}

/* The upper half of an argument that is an int holds anything. */
static inline handle abi_handle(uintptr_t word) { return mpi.handle_bytes == sizeof(int) ? (uint32_t)word : word; }

static inline handle abi_handle_in(const void *array, size_t index) {
    return mpi.handle_bytes == sizeof(int) ? ((const uint32_t *)array)[index] : ((const handle *)array)[index];
}

static inline uint64_t abi_bytes(int64_t count, handle type) {
    int64_t size = 0;
    return count > 0 && mpi.ask.Type_size_x(type, &size) == MPI_OK && size > 0 ? (uint64_t)count * (uint64_t)size : 0;
}
