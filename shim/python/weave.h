/* Puts Python frames into a native call path, in place of the interpreter's. It may run in a signal handler. */
#pragma once

#include "python/frames.h"
#include "unwind/unwind.h"

bool path_has_interpreter(const struct unwinder *unwinder);

/* `stack` is NULL if it could not be read. */
void weave(struct unwinder *unwinder, const struct python_stack *stack);
