/* libhpcscope-io.so wraps the calls that read and write. pyrun preloads it for -e IO, before libhpcscope-waits.so, and
 * it then takes that one's place for the names that both have: dlsym passes over the versions that they export.
 * A wrapper may run wherever the function that it wraps may. */
#pragma once

#include "core/real.h"
#include "core/stdio_buffer.h"
#include "core/versions.h"
#include "io/call.h"

/* The core is in the library that is preloaded before this one. */
#pragma weak hpcscope_io_enter
#pragma weak hpcscope_io_leave

/* What a call works on. */
struct target {
    FILE *stream;
    int descriptor, source;
    bool is_file;
};

static inline struct target on_descriptor(long descriptor) { return (struct target){NULL, (int)descriptor, -1, true}; }
static inline struct target between(long from, long to) { return (struct target){NULL, (int)to, (int)from, true}; }

/* Streams in memory do no I/O, and those with the program's own functions do it through other calls. */
static inline struct target on_stream(long stream) {
    int descriptor = stream ? stdio_descriptor((FILE *)stream) : -1;
    return (struct target){(FILE *)stream, descriptor, -1, !stream || descriptor >= 0};
}

/* Evaluates `expression` as the call of the wrapped function `name`. `outcome` is for hpcscope_io_leave, and may use
 * the expression's `result`. */
#define MEASURED(name, its_role, its_pace, its_target, expression, outcome)                                            \
    ({                                                                                                                 \
        static frame code;                                                                                             \
        struct io_call call;                                                                                           \
        struct target target = its_target;                                                                             \
        call.place.thread = NULL;                                                                                      \
        if (hpcscope_io_enter && target.is_file) {                                                                     \
            call.function = real_address(&real_##name);                                                                \
            call.code = &code;                                                                                         \
            call.call_site = __builtin_return_address(0);                                                              \
            call.stream = target.stream;                                                                               \
            call.descriptor = target.descriptor;                                                                       \
            call.source = target.source;                                                                               \
            call.role = its_role;                                                                                      \
            call.pace = its_pace;                                                                                      \
            hpcscope_io_enter(&call);                                                                                  \
        }                                                                                                              \
        long result = (long)(expression);                                                                              \
        if (call.place.thread) hpcscope_io_leave(&call, outcome);                                                      \
        result;                                                                                                        \
    })

/* Defines a wrapper. The pace, the target and the outcome may use the arguments a to f. */
#define WRAPPER(name, role, pace, target, outcome)                                                                     \
    WRAPS(name);                                                                                                       \
    GLIBC_WRAPPER(long, name, PLAIN_PARAMETERS) {                                                                      \
        return MEASURED(name, role, pace, target, PLAIN_CALL(name), outcome);                                          \
    }
