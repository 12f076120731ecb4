/* What the shim knows about the program's requests, messages, communicators, windows and files, by their handles. */
#pragma once

#include "core/lock.h"
#include "format.h"
#include "mpi/abi.h"

struct communicator {
    uint64_t identity;
    uint32_t number;
    int rank, size;
    int peers;      /* the size of the group that partners are in: the remote one, if there is one */
    int neighbours; /* that it sends to; -1 until that is asked */
    bool is_inter;
    /* The peers' ranks in the job: a regular series, or else a list. */
    int first, step;
    int *ranks;
    uint32_t users; /* its handle, and requests */
};

/* What a call sends or starts. */
struct transfer {
    enum hs_message_kind kind;
    enum hs_bin_kind bin; /* HS_BIN_KINDS if its bytes are not counted at its start */
    int partner, tag;     /* the first is a rank in the job; -1 for any or none */
    uint64_t bytes;
};

enum object_kind { REQUEST_OBJECT, MESSAGE_OBJECT, COMMUNICATOR_OBJECT, WINDOW_OBJECT, FILE_OBJECT };

struct object {
    handle name;
    enum object_kind kind;
    uint64_t age;    /* how many had been added before it */
    uint64_t number; /* in the trace; from 1. Where time tells the order of calls, small ones are used again */
    struct object *next;
    struct communicator *communicator;
    uint32_t context; /* of the call that started a request, or that probed a message */
    bool is_persistent, is_active;
    bool lacks_status; /* MPICH fills in none for MPI_Isendrecv, so what was asked for has to stand in */
    uint32_t transfer_count;
    struct transfer transfers[2];
};

struct objects {
    mutex lock;
    bool has_threads;
    struct object **buckets, *spare;
    size_t bucket_count, count;
    uint64_t added, numbered;
};

extern struct objects objects __attribute__((visibility("hidden")));

/* With MPI_THREAD_MULTIPLE, all that follows needs this lock. No call that may wait for another process is made with
 * it. */
static inline bool objects_lock(void) { return !objects.has_threads || mutex_acquire(&objects.lock); }

static inline void objects_unlock(void) {
    if (objects.has_threads) mutex_release(&objects.lock);
}

static inline struct object **objects_bucket(handle name) {
    return &objects.buckets[hash_mix(0, name) & (objects.bucket_count - 1)];
}

/* Several objects can have one handle: MPI gives sends that are over at once the same, and another thread may be given
 * a handle before we have seen it freed. So this finds the newest of those that were there when a call began, which is
 * when `objects.added` was `then`; or NULL. */
static inline struct object *object_find(enum object_kind kind, handle name, uint64_t then) {
    struct object *object = objects.count ? *objects_bucket(name) : NULL;
    while (object && (object->name != name || object->kind != kind || object->age >= then)) object = object->next;
    return object;
}

/* NULL if there is no room. */
struct object *object_add(enum object_kind kind, handle name, struct communicator *communicator);
void object_remove(struct object *object);

/* communicators.c */

/* Learns of the job's ranks. A program that has only sessions has none. */
void communicators_start(void);

/* The members of a new communicator cannot ask each other what to call it, since some may not be measured. But they
 * agree on its parent, on its members, and on how many with both of those they have made before. `members` is a handle
 * with the right members, which for a window, a file or an unfinished copy is the parent's. */
struct communicator *communicator_add(enum object_kind kind, handle name, handle members, uint64_t parent);

/* Of a valid handle; NULL if there is no room. One that no wrapped call has made is described now. */
static inline struct communicator *communicator_of(enum object_kind kind, handle name) {
    const struct object *object = object_find(kind, name, UINT64_MAX);
    return object ? object->communicator : kind == COMMUNICATOR_OBJECT ? communicator_add(kind, name, name, 0) : NULL;
}

void communicator_release(struct communicator *communicator);

int communicator_neighbours(struct communicator *communicator, handle name);

/* -1 for a wildcard, for no process, and for one of another job. */
static inline int communicator_job_rank(const struct communicator *communicator, int peer) {
    if (!communicator || peer < 0 || peer >= communicator->peers) return -1;
    return communicator->ranks ? communicator->ranks[peer] : communicator->first + peer * communicator->step;
}
