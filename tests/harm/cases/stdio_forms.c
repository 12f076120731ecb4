/* Prints and scans through many forms of stdio: variadic, wide, unlocked, in memory and through cookies.
 * A profiler's wrappers must pass on every argument, in registers and on the stack, and keep errno for %m. */
/* Flags: -U_FORTIFY_SOURCE */
#include "stdio_forms.h"
