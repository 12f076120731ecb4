/* The functions behind the shim's wrappers. */
#pragma once

#include "core/sys.h"

struct real_function {
    const char *name;
    const char *version;
    void *address;
};

/* Declares, at file scope, that this file wraps `name`. */
#define WRAPS(name) WRAPS_VERSION(name, NULL)

/* The same, for a function that x86-64's glibc has in an ancient form too. `version` is that of today's. */
#define WRAPS_VERSION(name, version)                                                                                   \
    static struct real_function real_##name                                                                            \
        __attribute__((section("real_functions"), used, aligned(8))) = {#name, version, NULL}

/* The next definition of a wrapped function. May run in a signal handler once real_resolve_all has run. */
#define REAL(name) ((__typeof__(name) *)real_address(&real_##name))

/* Most functions have up to six arguments and a result, all in integer registers, so one form fits them. */
typedef long plain_function(long, long, long, long, long, long);
#define PLAIN_PARAMETERS long a, long b, long c, long d, long e, long f
#define PLAIN_CALL(name) ((plain_function *)real_address(&real_##name))(a, b, c, d, e, f)

/* Takes the parentheses off a list of parameters. */
#define UNPACK(...) __VA_ARGS__

void *real_resolve(struct real_function *function);

static inline void *real_address(struct real_function *function) {
    void *address = LOAD(function->address);
    return address ? address : real_resolve(function);
}

/* Looks everything up ahead of time: dlsym takes the loader's lock, and clears the program's pending dlerror. */
void real_resolve_all(void);
