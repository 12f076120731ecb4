/* Measuring part of a run. Sources keep running throughout, and what they charge outside that part is left out.
 * Everything here may run in a signal handler. */
#pragma once

#include "core/sys.h"

/* For a newly opened file. A child is paused if its parent was, and an exec changes nothing. */
void pause_init(void);

bool is_measuring(uint64_t now);

/* A clock that advances only while measuring. */
uint64_t measured_ns(uint64_t now);
