/* Wraps a library's functions once it is loaded, without exporting their names. A program that looks for MPI or OpenMP
 * by weak symbol or dlsym then finds just what it would alone, and a library that a plug-in has loaded for itself is
 * wrapped too. Nothing here may run in a signal handler. */
#pragma once

#include <link.h>

#include "core/sys.h"

/* The loader has used these tables already, so they are read without checks. */
struct library {
    uintptr_t bias;
    const Elf64_Dyn *dynamic;
    const char *soname; /* never NULL */
};

/* Shows each new library to the sources. The loader's list must not be changing. */
void libraries_announce(void);

bool library_is_loaded(const struct library *library);

/* The address of what the library itself defines under this name, or NULL. */
void *library_symbol(const struct library *library, const char *name);

struct rebinding {
    void *original, *wrapper;
};

/* These two are for an on_library hook. */

/* From now on, the loader finds the wrapper under this name. Returns the original, or NULL if it has none or its symbol
 * table cannot be changed. */
void *library_redefine(const struct library *library, const char *name, void *wrapper);

/* Moves the references that have been bound already, in every module. Call it after library_redefine. */
void libraries_rebind(const struct rebinding *rebindings, size_t count);
