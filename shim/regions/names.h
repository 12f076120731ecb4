/* The names of regions, of which a process may have only so many. Everything here may run in a signal handler. */
#pragma once

#include "core/frame.h"

/* Never NULL, though `name` may be. */
struct label *region_named(const char *name);
