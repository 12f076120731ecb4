/* Where the file's chunks are mapped. A forked child does not get them. But if a signal handler forked, the child may
 * go back into the middle of a wrapper, which still points at them. Everything here may run in a signal handler. */
#pragma once

#include "core/sys.h"

/* Needs the store's lock. */
void chunks_remember(char *chunk);

/* Before a chunk is unmapped. */
void chunks_forget(const char *chunk);

/* In a forked child, puts blank memory where its parent's chunks were. */
void chunks_cover(void);
