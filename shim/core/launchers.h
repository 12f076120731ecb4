/* Job launchers: which rank a process is, and whether it is one to measure. runtime/launchers/known.py has the table.
 * This runs once, as a program starts, and is not for signal handlers. */
#pragma once

#include <stdbool.h>

/* Sets the rank and the job's size in the settings. False for a launcher's own process, and for a rank that is left
 * out. A launcher's environment is changed in place, for the processes that it will start. */
bool launchers_admit(char **environment);
