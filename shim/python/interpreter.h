/* The CPython in this process. */
#pragma once

#include "core/libraries.h"
#include "core/modules.h"
#include "python/layouts.h"

struct interpreter {
    uint32_t module;      /* its number */
    bool is_whole_module; /* and not linked into an application */
    bool is_before_3_11;  /* with frames that are objects, an older line table, and no qualified names */
    struct layout layout;
    uintptr_t code_type;
    uintptr_t (*thread_state)(void); /* these two only read, so a signal handler may call them */
    int (*is_finalizing)(void);
};

extern struct interpreter python __attribute__((visibility("hidden")));

/* For an on_library hook. Returns true once `python` describes the library. One that we cannot read gets a note. */
bool interpreter_attach(const struct library *library);
