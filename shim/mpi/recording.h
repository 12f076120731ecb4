/* What the parts of the wrapper share. */
#pragma once

#include "core/call_steps.h"
#include "core/quick_clock.h"
#include "core/source.h"
#include "mpi/functions.h"
#include "mpi/objects.h"

struct mpi_thread {
    const struct call *outermost; /* the call that the thread is in; MPI calls its own functions too */
    struct quick_clock clock;
    struct trace messages;
    /* The run of failed polls that has yet to be traced. */
    struct {
        uint64_t start_ns, end_ns, count, total_ns;
        uint32_t context;
    } polls;
    int32_t calls_until_timing; /* of the wrapper itself */
    /* For copies of long lists of requests, and for the statuses that the program does not want. */
    char *spare;
    size_t spare_bytes;
};

/* A call that has returned. Its thread is claimed, and the objects are locked. */
struct mpi_call {
    struct arguments given;
    struct thread *thread;
    struct mpi_thread *state;
    uint32_t context; /* 0 while the measurement is paused: then only the objects are kept up */
    uint64_t start_ns;
    int result;
    /* From before the call, which may have overwritten them. */
    const void *handles;
    size_t handle_count;
    const char *statuses;
    uint64_t objects_added;
};

/* attach.c */
extern const struct source *const mpi_source __attribute__((visibility("hidden")));

/* wrapper.c. The second may run in a signal handler. */
void mpi_stop_thread(struct thread *thread, void *state);
void mpi_settle_thread(struct thread *thread, void *state);

/* effects.c: records what the call has sent, received, completed, made or freed. */
void record_effects(const struct mpi_call *call);

/* sizes.c: the bytes that this process passes to a call. */
uint64_t size_of_data(struct arguments given, struct communicator *communicator);
uint64_t size_of_room_in_exchange(struct arguments given);
