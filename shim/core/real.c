#include "core/real.h"

#include <dlfcn.h>

extern struct real_function first_function[] __asm__("__start_real_functions") __attribute__((visibility("hidden")));
extern struct real_function functions_end[] __asm__("__stop_real_functions") __attribute__((visibility("hidden")));

void *real_resolve(struct real_function *function) {
    void *address = dlsym(RTLD_NEXT, function->name);
    /* Before glibc 2.34 some are absent, or live in a library that may be loaded later. */
    if (!address) dlerror();
    STORE(function->address, address);
    return address;
}

void real_resolve_all(void) {
    for (struct real_function *function = first_function; function < functions_end; function++) real_address(function);
}
