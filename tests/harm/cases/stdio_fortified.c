/* The same stdio as in stdio_forms.c, through the checking and large-file forms that distributions build with.
 * A profiler's wrappers of those take further arguments. */
/* Flags: -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2 -D_FILE_OFFSET_BITS=64 */
#include "stdio_forms.h"
