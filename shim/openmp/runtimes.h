/* The two families of OpenMP runtime. Nothing here may run in a signal handler. */
#pragma once

#include "core/libraries.h"

/* libgomp has no interface for tools, so the functions that compiled code calls are wrapped. */
void gnu_attach(const struct library *library);

/* LLVM's runtime, and Intel's, report to one tool through OMPT. That is the shim, unless the program has its own. */
void llvm_configure(char **environment);
void llvm_attach(const struct library *library);
void llvm_look_for_tool(const struct library *library); /* in any library */

/* Puts a stub with this wrapper in front of each of these functions that the library has. The list ends with NULL. */
void wrap_functions(const struct library *library, const char *const *names, void *wrapper);
#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

/* libgomp's functions that run a whole region, and those that older compilers pair with GOMP_parallel_end. Each has the
 * region's body and its data as the first arguments. LLVM's runtime has them too. */
extern const char *const gnu_region_names[], *const gnu_region_start_names[];
