/* The life of the measured process: start, fork, exec and exit. */
#pragma once

#include <stdbool.h>

#include "format.h"

/* False before the start, if the file could not be made, and in a child of vfork or a raw clone, which sees its
 * parent's state and must not touch it. Costs a system call. May run in a signal handler. */
bool process_is_measured(void);

/* Whether the file is mapped here, as it also is in a child of vfork. Quick, and may run in a signal handler. */
bool process_has_file(void);

/* Before glibc 2.34, other libraries' constructors run before ours. This starts the measurement from inside one. */
void process_start_early(void);

/* Settles all values, and records that the process is ending; a status of -1 is unknown. Sampling goes on.
 * If the process turns out not to end, call process_goes_on. Both may run in a signal handler. */
void process_ends(enum hs_ending ending, int status);
void process_goes_on(enum hs_ending ending);
