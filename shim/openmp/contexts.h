/* The contexts of regions, on the calling thread, which is claimed. A context is 0 if there was no room for it or for
 * its parent. Nothing here may run in a signal handler. */
#pragma once

#include "core/thread.h"

uint32_t child_context(struct thread *thread, uint32_t parent, frame code);

/* The function that holds a region's body, under the code that opened the region; or just that if it is not known. */
uint32_t body_context(struct thread *thread, uint32_t site, const void *body);

/* From now on a worker's call paths start with `site`, in place of the frames that started its thread; 0 undoes that.
 * The stack must hold nothing but those frames and hidden ones. */
void graft_thread(struct thread *thread, uint32_t site);
