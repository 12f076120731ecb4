/* Turns an instruction of a code object into a frame. All but code_watch may run in a signal handler. */
#pragma once

#include "core/frame.h"
#include "python/reader.h"

enum { CODE_GROUPS = 4096 };

/* How many code objects have been freed, in each group of addresses. A new one may have an old one's address, and so
 * may its name, its file and its line table. */
extern uint32_t code_deaths[CODE_GROUPS] __attribute__((visibility("hidden")));

static inline uint32_t *code_deaths_at(uintptr_t code) { return &code_deaths[(code >> 4 ^ code >> 16) % CODE_GROUPS]; }

/* Equal only for the same instruction of the same object. It reads nothing of the interpreter's. */
static inline uint64_t code_key(uintptr_t code, uintptr_t instruction) {
    return hash_mix(hash_mix(code, (uint64_t)LOAD(*code_deaths_at(code)) << 47), instruction);
}

/* Starts to count deaths, through the type's destructor. Returns false if it does so already, or cannot. */
bool code_watch(void **destructor);

/* Sets the frame, to 0 if it is hidden or has not begun. Returns false if there is no live code object there. */
bool code_frame(struct reader *reader, uintptr_t code, uintptr_t instruction, frame *found);
