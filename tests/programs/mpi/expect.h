/* A program that calls MPI through these macros writes down what its profile should say: each line of expected.RANK
 * has a function, the MPI call that it made, a metric and an amount. All of it is C and C++. */
#pragma once

#define OMPI_SKIP_MPICXX
#define MPICH_SKIP_MPICXX
#include <mpi.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

#define STEP __attribute__((noipa)) static void
#define WORLD MPI_COMM_WORLD

#define CHECK(condition)                                                                                               \
    ((condition) ? (void)0 : (fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition), abort()))

#define NOTE(name, metric, amount) fprintf(expected, "%s MPI_%s MPI:%s %ld\n", __func__, #name, #metric, (long)(amount))
#define TRY(name, ...) (NOTE(name, COUNT, 1), MPI_##name(__VA_ARGS__))
#define CALL(name, ...) CHECK(TRY(name, __VA_ARGS__) == MPI_SUCCESS)
#define MOVE(metric, bytes, name, ...) (NOTE(name, metric, bytes), CALL(name, __VA_ARGS__))
#define WAIT(request) CALL(Wait, &(request), MPI_STATUS_IGNORE)

/* Calls until `flag` is set. */
#define POLL(flag, name, ...)                                                                                          \
    while (CALL(name, __VA_ARGS__), !(flag)) NOTE(name, POLLS, 1), sched_yield()

static FILE *expected;
static int rank, size, next, previous;
static int out[1024], in[1024];

static inline __attribute__((always_inline)) void begin(int threading) {
    int provided;
    char name[32];
    MPI_Init_thread(NULL, NULL, threading, &provided);
    CHECK(provided >= threading);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    next = (rank + 1) % size, previous = (rank + size - 1) % size;
    snprintf(name, sizeof name, "expected.%d", rank);
    expected = fopen(name, "w");
    fputs("main MPI_Init_thread MPI:COUNT 1\nmain MPI_Finalize MPI:COUNT 1\n", expected);
}
