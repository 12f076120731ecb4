/* Decodes a code object's line table: how many lines past the first an instruction is. One that has no line of its own
 * gets that of the instructions before it. Everything here may run in a signal handler. */
#pragma once

#include <stddef.h>
#include <stdint.h>

int64_t lines_from_pairs(const uint8_t *table, size_t bytes, int64_t index);     /* 3.10 */
int64_t lines_from_locations(const uint8_t *table, size_t bytes, int64_t index); /* later ones */
