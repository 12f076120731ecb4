/* Built with ThreadSanitizer, whose runtime wraps the same calls as a profiler and puts off signals.
 * A profiler must let it start, hide no lock from it, and draw no report from it. */
/* Flags: -fsanitize=thread */
#include "sanitized.h"
