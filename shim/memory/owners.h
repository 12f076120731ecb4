/* Tells the program's blocks from those that the system's libraries keep for themselves. */
#pragma once

#include "core/libraries.h"
#include "core/thread.h"

/* For each library that is loaded. */
void owners_learn(const struct library *library, bool is_allocator);

/* From the call path that the unwinder has just found. May run in a signal handler, on the shim's stack. */
enum hs_heap_owner owner_of_path(const struct unwinder *unwinder, const void *call_site);

/* A guess, for a block without a call path. May run in a signal handler. */
enum hs_heap_owner owner_of_call(const void *call_site);
