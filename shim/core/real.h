/* The functions behind the shim's wrappers. */
#pragma once

#include "core/sys.h"

struct real_function {
    const char *name;
    void *address;
};

/* Declares, at file scope, that this file wraps `name`. */
#define WRAPS(name)                                                                                                    \
    static struct real_function real_##name __attribute__((section("real_functions"), used)) = {#name, NULL}

/* The next definition of a wrapped function. May run in a signal handler once real_resolve_all has run. */
#define REAL(name) ((__typeof__(name) *)real_address(&real_##name))

void *real_resolve(struct real_function *function);

static inline void *real_address(struct real_function *function) {
    void *address = LOAD(function->address);
    return address ? address : real_resolve(function);
}

/* Looks everything up ahead of time: dlsym takes the loader's lock, and clears the program's pending dlerror. */
void real_resolve_all(void);
