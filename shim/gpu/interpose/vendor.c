#include "gpu/interpose/vendor.h"

#include <dlfcn.h>

#include "core/own_work.h"
#include "gpu/loaded.h"

void *vendor_find(const char *name, void **known) {
    int program_errno = errno;
    bool was_own = set_own_work(true);
    char path[PATH_MAX];
    void *library = find_loaded_library(vendor_library, path) ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    void *address = dlsym(RTLD_NEXT, name);
    if (!address && library) address = dlsym(library, name);
    dlerror();
    set_own_work(was_own);
    STORE(*known, address);
    errno = program_errno;
    return address;
}
