/* The wrapped functions. table.c lists them, and one wrapper serves them all. */
#pragma once

#include "core/frame.h"
#include "mpi/abi.h"

enum role {
    PLAIN, /* only timed */
    STARTS_MPI,
    STARTS_SESSION,
    ENDS_MPI,
    TRANSFERS, /* sends, receives or both, as its parameters show */
    PROBES,
    COMPLETES, /* waits for, or tests, all of its requests */
    COMPLETES_ANY,
    COMPLETES_SOME,
    INSPECTS, /* tests a request and leaves it */
    STARTS_REQUESTS,
    FREES_REQUEST,
    FREES,            /* a communicator, a window or a file */
    CREATES_IN_GROUP, /* a communicator, where its parent's other members take no part */
    /* From here on, the data is a count of items for one, or for each of so many processes. */
    COLLECTIVE,
    COLLECTIVE_TO_PEERS,
    COLLECTIVE_TO_GROUP,
    COLLECTIVE_TO_NEIGHBOURS,
    ONE_SIDED,
    READS_FILE,
    WRITES_FILE,
};

/* A letter for each parameter in the table. A dot is one that the shim does not read. */
enum parameter {
    BUFFER = 'b',
    COUNT_ = 'n',
    COUNTS = 'N',
    TYPE = 'd',
    TYPES = 'D',
    /* What gives the size instead, if the buffer is MPI_IN_PLACE; or that of the receiving half of an exchange. */
    OTHER_COUNT = 'm',
    OTHER_COUNTS = 'M',
    OTHER_TYPE = 'e',
    OTHER_TYPES = 'E',
    PARTITIONS = 'k',
    DESTINATION = 'p',
    SEND_TAG = 't',
    SOURCE_RANK = 'P',
    RECEIVE_TAG = 'T',
    ROOT = 'r',
    COMMUNICATOR = 'c',
    WINDOW = 'w',
    FILE_HANDLE = 'f',
    /* Addresses. */
    COMMUNICATOR_AT = 'C',
    WINDOW_AT = 'W',
    FILE_AT = 'F',
    MESSAGE_AT = 'x',
    NEW_REQUEST = 'q',
    REQUESTS = 'Q',
    LENGTH = 'L', /* of REQUESTS; without it, there is one */
    FLAG = 'g',
    INDEX = 'i',
    INDICES = 'I',
    STATUS = 's',
    STATUSES = 'S',
    LAST_PARAMETER = 'z',
};

enum { MOST_PARAMETERS = 13 };

typedef int mpi_entry(long, long, long, long, long, long, long, long, long, long, long, long, long);

struct mpi_function {
    mpi_entry *real;
    enum role role;
    bool has_wide_counts; /* the _c forms */
    bool is_persistent;
    bool is_poll;
    bool is_quick;                          /* like a poll, it does not wait for other processes */
    int8_t overwritten, status;             /* the positions of the handles that it clears, and of its statuses */
    int8_t verdict;                         /* the position of what a poll sets to 0 if it finds nothing */
    int8_t positions[LAST_PARAMETER - 'A']; /* from 1; 0 for what it does not have */
    struct label label;
    char name[48];
};

/* One call. */
struct arguments {
    const struct mpi_function *function;
    long *words;
};

static inline bool has(struct arguments given, enum parameter parameter) {
    return given.function->positions[parameter - 'A'];
}

static inline long *place_of(struct arguments given, enum parameter parameter) {
    return &given.words[given.function->positions[parameter - 'A'] - 1];
}

static inline int int_of(struct arguments given, enum parameter parameter) { return (int)*place_of(given, parameter); }
static inline void *address_of(struct arguments given, enum parameter parameter) {
    return (void *)*place_of(given, parameter);
}

static inline handle handle_of(struct arguments given, enum parameter parameter) {
    return abi_handle((uintptr_t)*place_of(given, parameter));
}

static inline handle handle_at(struct arguments given, enum parameter parameter) {
    return abi_handle_in(address_of(given, parameter), 0);
}

/* table.c: describes the next function that the library has, in the order of the table, and returns false at the end.
 * `*position` starts at 0. */
bool table_next(const struct library *library, size_t *position, struct mpi_function *function);

/* wrapper.c */
int mpi_wrapper(struct mpi_function *function, long *words, const void *call_site);
