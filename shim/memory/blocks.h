/* The live blocks, by address. Everything here may run in a signal handler, and on any number of threads, provided that
 * only the thread that owns a block names its address. */
#pragma once

#include "memory/heap.h"

/* Returns false if there is no room. If a block at this address was freed unseen, it may be given back in `stale`. */
bool blocks_add(uintptr_t address, struct heap_block block, struct heap_block *stale);

bool blocks_take(uintptr_t address, struct heap_block *block);

/* For a forked child. */
void blocks_forget(void);
