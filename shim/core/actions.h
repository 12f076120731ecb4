/* The program's signal actions. It reads back what it set, even where the kernel has been given something else.
 * Everything here may run in a signal handler. */
#pragma once

/* When the user's queue of signals is full, the kernel sends SIGIO in place of a perf event's signal, and that kills a
 * program that does not expect it. This keeps it from doing so. */
void actions_catch_spilled_signals(void);
