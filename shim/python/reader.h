/* Reads the interpreter's memory through pointers that may be wild: a signal can come between any two of its stores.
 * The kernel is asked once about each page. Everything here may run in a signal handler. */
#pragma once

#include "unwind/stack.h"

enum { READER_PAGES = 128 };

/* One for each thread. */
struct reader {
    const struct stack *stack;
    uintptr_t last_bytes[READER_PAGES]; /* of the pages that were readable */
};

static inline void reader_forget(struct reader *reader) {
    for (size_t i = 0; i < READER_PAGES; i++) reader->last_bytes[i] = 0;
}

bool reader_ask_kernel(struct reader *reader, uintptr_t address);

static inline bool reader_has_page(struct reader *reader, uintptr_t address) {
    return reader->last_bytes[address / SMALLEST_PAGE % READER_PAGES] == (address | (SMALLEST_PAGE - 1)) ||
           reader_ask_kernel(reader, address);
}

/* Whether there may be a structure here, of at most a page, and its fields can be read directly. */
static inline bool reader_has(struct reader *reader, uintptr_t address, size_t bytes) {
    return address % sizeof(uint64_t) == 0 && reader_has_page(reader, address) &&
           (address % SMALLEST_PAGE + bytes <= SMALLEST_PAGE || reader_has_page(reader, address + bytes - 1));
}

bool reader_has_array(struct reader *reader, uintptr_t address, size_t bytes);

static inline uintptr_t word_field(uintptr_t structure, size_t offset) { return stack_word(structure + offset); }
static inline int32_t int_field(uintptr_t structure, size_t offset) { return *(const int32_t *)(structure + offset); }
static inline uint8_t byte_field(uintptr_t structure, size_t offset) { return *(const uint8_t *)(structure + offset); }
