/* Hands out the blocks of the process's file. Nothing has to happen at exit.
 * All but store_open may run in a signal handler. */
#pragma once

#include "core/file.h"

/* Changes with each file that this memory has written to, as it does across fork. */
extern uint32_t store_epoch;

/* Creates the file, or goes on with the one that this process wrote before an exec. Forgets a parent's file. */
bool store_open(void);

/* Gives back the space that was set aside. The file can still grow afterwards. */
void store_trim(void);

/* A new block with room for at least `bytes`, or NULL if the file cannot grow. */
struct hs_block *store_add(enum hs_block_kind kind, uint32_t thread, size_t bytes);

/* A series of one thread's blocks of one kind, which grow with the series so that little space goes unused. */
struct stream {
    struct hs_block *block;
    uint64_t total_bytes;
};

/* Moves on to a new block with room for at least `bytes`. A trace's earlier blocks may be unmapped.
 * When space runs short, traces stop first and for good, so that profiles can go on. */
bool stream_advance(struct stream *stream, enum hs_block_kind kind, uint32_t thread, size_t bytes);

/* Lets go of a trace that gets no more records. */
void stream_close(struct stream *stream);

static inline size_t block_room(const struct hs_block *block) {
    return block ? block->size - sizeof *block - block->used : 0;
}

static inline void *block_end(struct hs_block *block) { return (char *)(block + 1) + block->used; }

/* Publishes what was written at block_end. */
static inline void block_commit(struct hs_block *block, size_t bytes) {
    STORE(block->used, block->used + (uint32_t)bytes);
}
