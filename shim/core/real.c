#include "core/real.h"

#include <dlfcn.h>

#include "core/own_work.h"

extern struct real_function first_function[] __asm__("__start_real_functions") __attribute__((visibility("hidden")));
extern struct real_function functions_end[] __asm__("__stop_real_functions") __attribute__((visibility("hidden")));

static void *find_next(const struct real_function *function) {
    void *address = dlsym(RTLD_NEXT, function->name);
#if defined(__x86_64__)
    /* Before glibc 2.36, RTLD_NEXT finds the oldest form. */
    if (address && function->version && address == dlvsym(RTLD_NEXT, function->name, "GLIBC_2.2.5"))
        address = dlvsym(RTLD_NEXT, function->name, function->version);
#endif
    return address;
}

void *real_resolve(struct real_function *function) {
    /* Before glibc 2.34 these hold some of the functions, and a plug-in may have loaded them out of RTLD_NEXT's sight.
     */
    static const char *const libraries[] = {"librt.so.1", "libanl.so.1"};
    void *address = find_next(function);
    for (size_t i = 0; !address && i < COUNT(libraries); i++) {
        void *library = dlopen(libraries[i], RTLD_LAZY);
        address = library ? dlsym(library, function->name) : NULL;
    }
    STORE(function->address, address);
    return address;
}

void real_resolve_all(void) {
    bool was_own = set_own_work(true);
    for (struct real_function *function = first_function; function < functions_end; function++)
        if (!function->address) STORE(function->address, find_next(function));
    dlerror();
    set_own_work(was_own);
}
