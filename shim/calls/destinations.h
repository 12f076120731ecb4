/* Finds where a visit is recorded. Only a route that is new to the thread is unwound. Everything here may run in a
 * signal handler. */
#pragma once

#include "calls/route.h"
#include "core/path.h"

/* Differs whenever the same frames would have another call path. */
static inline uint64_t destinations_variant(struct thread *thread) {
    uint64_t variant = ((uint64_t)LOAD(modules_generation) << 32 | thread->unwinder.recall.graft) * 0xd6e8feb86659fd93;
    return __builtin_expect(LOAD(paths_are_amended), 0) ? variant + path_variant(thread) : variant;
}

/* It only looks things up, and returns NULL for a route that is new. */
const struct destination *destination_known(struct calls *self, const struct arrival *arrival,
                                            const struct route *route);

/* The rest need signals blocked and the thread claimed. `here` is as for unwind_call. */
struct destination destination_learn(struct calls *self, const struct arrival *arrival, const struct route *route,
                                     const struct registers *here);

/* The same without a route, and so without changing anything but the thread's tree. */
struct destination destination_unwound(struct calls *self, const struct arrival *arrival, const struct registers *here);

/* In a forked child, gives the visits that were open in the parent their destinations in the new file. */
void destinations_inherit(struct calls *self);

void destinations_forget(struct calls *self);
