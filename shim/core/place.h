/* Where the process's file lies: in the measurement directory, or on scratch storage with a link to it from there.
 * Everything here may run in a signal handler. */
#pragma once

#include "core/identity.h"
#include "core/sys.h"

/* Opens the file, which exists already after an exec, and returns a descriptor or a negative number. */
long place_open(const struct identity *identity);

/* Reads the start of another process's file, if it has one. */
bool place_read(const struct identity *identity, void *buffer, size_t bytes);

const char *place_path(void);

bool place_is_scratch(void);

/* Moves the file from scratch storage over its link. If that fails, both stay for pyprof to collect. */
void place_collect(void);

/* The largest file that can be written without drawing SIGXFSZ. */
uint64_t place_size_limit(void);
