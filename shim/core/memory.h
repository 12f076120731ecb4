/* Reads memory that may not be there. Everything here may run in a signal handler. */
#pragma once

#include "core/sys.h"

/* Takes a fifth of the time of memory_copy. Another thread could unmap the page afterwards. */
bool page_is_readable(uintptr_t page);

/* Copies all of the bytes or returns false; it never faults. Costs a system call. */
bool memory_copy(void *to, uintptr_t from, size_t bytes);

/* Copies a zero-terminated string, and returns its length: 0 if it is unreadable or does not fit. */
size_t memory_copy_string(char *to, size_t capacity, uintptr_t from);

/* A copy of one page, so that neighbouring reads share a system call. */
struct memory_window {
    uintptr_t start; /* 0 while empty */
    uint64_t words[SMALLEST_PAGE / sizeof(uint64_t)];
};

bool memory_read_word(struct memory_window *window, uintptr_t address, uint64_t *word);
