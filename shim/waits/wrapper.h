/* libhpcscope-waits.so wraps the calls that may block, and tells the core when a thread is inside one. pyrun preloads
 * it only on request, since each call then costs more. A wrapper may run wherever the function that it wraps may. */
#pragma once

#include "core/call.h"
#include "core/real.h"
#include "core/versions.h"

/* The core is in the library that is preloaded before this one. */
#pragma weak hpcscope_call_enter
#pragma weak hpcscope_call_leave

/* Evaluates an expression as the call of the wrapped function `name`. */
#define INSIDE(name, expression)                                                                                       \
    ({                                                                                                                 \
        static frame code;                                                                                             \
        struct call call;                                                                                              \
        if (hpcscope_call_enter)                                                                                       \
            hpcscope_call_enter(&call, real_address(&real_##name), &code, __builtin_return_address(0));                \
        long result_ = (long)(expression);                                                                             \
        if (hpcscope_call_enter) hpcscope_call_leave(&call);                                                           \
        result_;                                                                                                       \
    })

#define BLOCKS_VERSION(name, version)                                                                                  \
    WRAPS_VERSION(name, version);                                                                                      \
    GLIBC_WRAPPER(long, name, PLAIN_PARAMETERS) { return INSIDE(name, PLAIN_CALL(name)); }

#define BLOCKS(name) BLOCKS_VERSION(name, NULL)

/* The core wraps these too, and its search for the next definition would pass over versions. */
#define BLOCKS_WITH_MASK(name)                                                                                         \
    WRAPS(name);                                                                                                       \
    EXPORT long wrap_##name(PLAIN_PARAMETERS) __asm__(#name);                                                          \
    long wrap_##name(PLAIN_PARAMETERS) { return INSIDE(name, PLAIN_CALL(name)); }

/* For calls that are often quick and can be seen to be so beforehand. The condition is about the arguments a to f. */
#define BLOCKS_UNLESS(name, condition)                                                                                 \
    WRAPS(name);                                                                                                       \
    GLIBC_WRAPPER(long, name, PLAIN_PARAMETERS) {                                                                      \
        return (condition) ? PLAIN_CALL(name) : INSIDE(name, PLAIN_CALL(name));                                        \
    }
