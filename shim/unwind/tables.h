/* Reads .eh_frame: where a function keeps its caller's registers at one of its instructions.
 * Everything here may run in a signal handler. */
#pragma once

#include "core/cursor.h"
#include "unwind/machine.h"

/* CFA is DWARF's name for the stack pointer at the call. */
enum place_kind {
    PLACE_UNCHANGED,
    PLACE_UNDEFINED,
    PLACE_AT_OFFSET,     /* in memory at CFA + offset */
    PLACE_IS_OFFSET,     /* CFA + offset itself */
    PLACE_IS_REGISTER,   /* the register `number`, plus offset */
    PLACE_AT_EXPRESSION, /* in memory at the result of `number` bytes of expression at the address `offset` */
    PLACE_IS_EXPRESSION,
};

struct place {
    enum place_kind kind;
    uint32_t number;
    int64_t offset;
};

static inline struct cursor place_expression(const struct place *place) {
    return cursor_over((uintptr_t)place->offset, place->number);
}

struct table_row {
    struct place cfa;
    struct place saved[REGISTER_COUNT];
};

struct table_entry {
    uintptr_t function; /* run-time address of its first instruction */
    uint32_t return_column;
    bool is_blank; /* it says nothing of its own, as when assembly has only .cfi_startproc */
    struct table_row row;
};

/* Fails if no entry covers the run-time address, or if the entry makes no sense. */
bool tables_find(struct cursor index, struct cursor tables, uintptr_t address, struct table_entry *entry);

enum { TABLES_LOCATION_BYTES = 12 };

/* Where .eh_frame is, from a copy of the start of .eh_frame_hdr and its real address. 0 if it does not say. */
uintptr_t tables_location(const uint8_t copy[TABLES_LOCATION_BYTES], uintptr_t index_address);
