/* The core's side of the hooks. */
#pragma once

#include "calls/state.h"

/* Whether an instruction is among their first or last, at which `busy_at` is not set. May run in a signal handler. */
bool entries_hold(uintptr_t pc);
