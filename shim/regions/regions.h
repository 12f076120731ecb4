/* Named regions on the calling thread, whichever interface the program uses. These do nothing on a thread that is not
 * measured, and may run in a signal handler. */
#pragma once

#include "regions/names.h"

/* As NVTX has them. */
enum { NO_REGION_IS_OPEN = -1, REGIONS_NOT_TRACKED = -2 };

/* A family of calls, such as one of NVTX's domains, has its own nesting. Any lasting address may stand for it. Both
 * return how many of the family's regions lie outside this one. Without a name, the innermost ends. */
int region_push(const void *family, struct label *name, const void *call_site);
int region_pop(const void *family, struct label *name, const void *call_site);

/* Ranges may overlap, and any thread may stop one. The key is not 0. */
void region_start(uint64_t key, struct label *name, const void *call_site);
void region_stop(uint64_t key, const void *call_site);

struct library;
void roctx_attach(const struct library *library);
