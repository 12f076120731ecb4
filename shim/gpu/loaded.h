/* Finds a vendor's library among those that are loaded, even if a plug-in has loaded it for itself alone. Not for
 * signal handlers. */
#pragma once

#include <limits.h>
#include <link.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

struct library_search {
    const char *name_start;
    char *path;
};

static inline int copy_if_sought(struct dl_phdr_info *library, size_t size, void *opaque) {
    (void)size;
    const struct library_search *search = opaque;
    const char *slash = strrchr(library->dlpi_name, '/');
    if (strncmp(slash ? slash + 1 : library->dlpi_name, search->name_start, strlen(search->name_start)) != 0) return 0;
    snprintf(search->path, PATH_MAX, "%s", library->dlpi_name);
    return 1;
}

/* Copies the path of the first one whose file name starts so. */
static inline bool find_loaded_library(const char *name_start, char path[static PATH_MAX]) {
    return dl_iterate_phdr(copy_if_sought, &(struct library_search){name_start, path});
}
