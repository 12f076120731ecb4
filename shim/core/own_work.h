/* Marks what the shim asks of the loader or a vendor's library for itself, so that it is not taken for the program's.
 */
#pragma once

#include "core/sys.h"

/* The libraries beside the core may be loaded without it. */
EXPORT __attribute__((weak)) bool hpcscope_own_work(bool is_own);

/* Holds for this thread from now on. Returns what held before, which the caller puts back. */
static inline bool set_own_work(bool is_own) { return hpcscope_own_work && hpcscope_own_work(is_own); }
