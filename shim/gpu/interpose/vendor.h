/* What the back ends that wrap a vendor's functions share. Nothing here may run in a signal handler. */
#pragma once

#include "gpu/backend.h"

/* The core is in the library that is preloaded before this one. */
#pragma weak hpcscope_gpu_core

/* The start of the file name of the vendor's library. Each back end defines it. */
extern const char vendor_library[];

/* The vendor's own definition of a function, or NULL. It is found even if a plug-in, such as a module of Python's, has
 * loaded the library for itself alone. `*known` keeps it for next time, so the library is then never unloaded. */
void *vendor_find(const char *name, void **known);

static inline void *vendor_function(const char *name, void **known) {
    void *address = LOAD(*known);
    return address ? address : vendor_find(name, known);
}

/* For a function that has been declared. */
#define VENDOR(name)                                                                                                   \
    ({                                                                                                                 \
        static void *known_;                                                                                           \
        (__typeof__(name) *)vendor_function(#name, &known_);                                                           \
    })
