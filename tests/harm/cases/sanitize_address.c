/* Built with AddressSanitizer, whose runtime insists on coming first among the libraries and has its own signal stacks.
 * A profiler must let it start, and draw no report from it. */
/* Flags: -fsanitize=address */
#include "sanitized.h"
