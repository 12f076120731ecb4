/* One step of a call path, in one word. Everything here may run in a signal handler. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "format.h"

/* Where something is in the process's file. It is written there when first used, and again in a forked child. */
typedef uint64_t definition;

/* A frame that is not machine code. Labels live for ever. */
struct label {
    const char *name;
    definition definition;
    const char *file; /* may be NULL */
    enum hs_label_kind kind;
    uint32_t line; /* of its definition, or 0 */
};

/* A module's number above a link-time address, or 0 above the address of a label. Never 0 as a whole. */
typedef uint64_t frame;

enum { FRAME_ADDRESS_BITS = 48 };

static inline frame frame_in_module(uint32_t module_number, uint64_t link_address) {
    return (frame)module_number << FRAME_ADDRESS_BITS | link_address;
}

static inline frame frame_of_label(struct label *label) { return (frame)label; }

/* Stands for the whole path to a context, which may be in another thread's tree. Only an outermost frame may be one. */
enum { GRAFT_MODULE_NUMBER = 0x3fff };
static inline frame frame_of_graft(uint32_t context) { return frame_in_module(GRAFT_MODULE_NUMBER, context); }

static inline uint32_t frame_module_number(frame code) { return (uint32_t)(code >> FRAME_ADDRESS_BITS); }
static inline uint64_t frame_address(frame code) { return code & (((frame)1 << FRAME_ADDRESS_BITS) - 1); }

/* A line within a label. Its frame is that of `as_label`, which has the line's number and no name. */
struct label_line {
    struct label as_label;
    struct label *within;
};

/* NULL for another kind of frame. */
static inline const struct label_line *frame_line(frame code) {
    return frame_module_number(code) || ((const struct label *)code)->name ? NULL : (const struct label_line *)code;
}

/* The frame itself, or for a line, the label that it is within. */
static inline frame frame_origin(frame code) {
    const struct label_line *line = frame_line(code);
    return line ? frame_of_label(line->within) : code;
}
