/* Lets tests call the unwinder. probe.c is built into a library with its sources. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <ucontext.h>

/* Fills in the run-time address inside each frame's instruction, innermost first; 0 stands for a label.
 * Returns their number, negated if the stack did not reach its root. One thread at a time. */
int probe_unwind(const ucontext_t *context, uintptr_t *addresses, int capacity);

/* Looks up an address in unwind tables, and evaluates what it finds. Returns whether there was an entry. */
int probe_tables(const void *index, size_t index_bytes, const void *tables, size_t table_bytes, uintptr_t address,
                 const ucontext_t *context);
