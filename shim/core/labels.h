/* Lasting labels for names that are only lent. Everything here may run in a signal handler, and takes no lock. */
#pragma once

#include <stddef.h>

#include "core/frame.h"

/* The same label for the same arguments; NULL if memory has run out. `file` may be NULL. */
struct label *label_for(enum hs_label_kind kind, const char *name, const char *file, uint32_t line);

/* Zeroed memory that is never freed, or NULL. At most 64 KiB at a time, and 256 MiB in all. */
void *lasting_memory(size_t bytes);
