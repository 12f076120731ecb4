/* Which functions `pyrun --filter` excludes. The shim has no demangler and reads no DWARF, so it has a module judged by
 * hpcscope.structure.verdicts when it first meets one of its functions. The answer is a file in the measurement
 * directory, which all processes of the run share. */
#pragma once

#include "core/sys.h"

void verdicts_configure(char **environment);

/* For the on_library hook. */
void verdicts_check_modules(void);

/* These two need signals blocked, and may run in a handler. The second waits unless the first is true, and tells the
 * hooks of a function that is excluded. `pc` is in the code that has entered it. */
bool verdict_is_ready(uintptr_t function);
bool verdict_excludes(uintptr_t function, uintptr_t pc);
