#include "gpu/interpose/vendor.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <string.h>

static int copy_if_vendors(struct dl_phdr_info *library, size_t size, void *path) {
    (void)size;
    const char *slash = strrchr(library->dlpi_name, '/');
    if (strncmp(slash ? slash + 1 : library->dlpi_name, vendor_library, strlen(vendor_library)) != 0) return 0;
    snprintf(path, PATH_MAX, "%s", library->dlpi_name);
    return 1;
}

void *vendor_find(const char *name, void **known) {
    int program_errno = errno;
    char path[PATH_MAX];
    void *library = dl_iterate_phdr(copy_if_vendors, path) ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    void *address = dlsym(RTLD_NEXT, name);
    if (!address && library) address = dlsym(library, name);
    dlerror();
    STORE(*known, address);
    errno = program_errno;
    return address;
}
