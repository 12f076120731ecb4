/* The executable and libraries in memory. They are found when first met, by reading the loader's list without its lock
 * and with checked copies, so dlopen needs no wrapper. All but modules_init may run in a signal handler. */
#pragma once

#include "core/cursor.h"
#include "core/frame.h"
#include "core/sys.h"

/* One file, loaded at one address. These are never freed. */
struct module {
    uint32_t number; /* from 1; set last */
    uint32_t header_count;
    uintptr_t headers; /* its program headers */
    uintptr_t bias;    /* run-time address minus link-time address */
    uintptr_t name;    /* the loader's string */
    uintptr_t code_start, code_end;
    struct cursor unwind_index;  /* .eh_frame_hdr; empty if it has none */
    struct cursor unwind_tables; /* the segment that holds .eh_frame */
    bool is_ours;                /* one of the shim's libraries */
    struct label *shown_as;      /* if set, its frames are hidden as callers, and are this when interrupted */
    uint64_t fingerprint, name_hash;
    definition definition;
};

/* Grows when a module may have been unloaded. What was learnt about addresses before that is void. Never 0. */
extern uint32_t modules_generation;

void modules_init(void);

/* The module whose code is at a run-time address, checked to be loaded right now; or NULL.
 * A miss looks for new modules, unless `*list_is_fresh`, which it then sets. */
struct module *module_at(uintptr_t address, bool *list_is_fresh);

/* Visits every loaded module, with signals blocked. */
void modules_visit_all(void (*visit)(const struct module *));

struct module *module_numbered(uint32_t number);

/* The head of the loader's own list, which only the holder of its lock may walk. */
const struct link_map *modules_first_loaded(void);

void modules_after_fork(void);
