/* Finds the process's allocator, and wraps those of its functions that libhpcscope-memory.so does not export. */
#pragma once

#include "core/libraries.h"

/* For the on_library hook. */
void heap_attach(const struct library *library, bool is_exact);
