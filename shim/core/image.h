/* Reads a module's ELF image in memory. All but image_init may run in a signal handler. */
#pragma once

#include <limits.h>

#include "core/modules.h"

void image_init(void);

/* Where a library begins in memory. */
uintptr_t image_start(uintptr_t bias, uintptr_t dynamic);

/* Completes a module whose bias and name are set. Fails unless an image is there with its dynamic section as given. */
bool image_read(struct module *module, uintptr_t start, uintptr_t dynamic, bool is_executable);

/* What the loader left the page at an address open to, as PROT_ flags; 0 if that is not known. */
int image_protection(uintptr_t bias, uintptr_t dynamic, bool is_executable, uintptr_t address);

bool image_is_still_loaded(const struct module *module);

/* Writes the absolute path and returns its length. */
size_t image_path(const struct module *module, char path[PATH_MAX]);

/* Whether the file was deleted or replaced after it was loaded. */
bool image_file_is_gone(const struct module *module);

bool image_is_from_go(const struct module *module);

/* Writes the build id and returns its length, which is 0 if there is none. */
size_t image_build_id(const struct module *module, uint8_t *build_id, size_t capacity);

/* For the vDSO, the length of the whole ELF image at its bias. Otherwise 0. */
size_t image_bytes_without_file(const struct module *module);
