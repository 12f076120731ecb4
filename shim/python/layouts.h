/* Where CPython keeps what we read, on 64-bit machines. tests/python_frames checks this against each one's headers. */
#pragma once

#include <stdint.h>

/* Offsets that all versions share. */
enum {
    OBJECT_TYPE = 8,
    OBJECT_LENGTH = 16, /* of a string or of bytes */
    BYTES_DATA = 32,
    STRING_STATE = 32,
    TYPE_BASIC_SIZE = 32,
    TYPE_DEALLOC = 48,
};

/* The bits of a string's state. */
enum { STRING_WIDTH_SHIFT = 2, STRING_IS_COMPACT = 1 << 5, STRING_IS_ASCII = 1 << 6 };

/* Of those that hold a cframe. */
enum { LARGEST_THREAD_STATE = 512 };

/* An owner from here up marks an entry frame. */
enum { FIRST_ENTRY_OWNER = 3 };

/* Each call of the interpreter's loop executes a run of Python frames, and leaves a mark on the C stack. */
enum run_marks {
    CFRAME_FOR_EACH_FRAME, /* in a list of their own, which says nothing about frames */
    CFRAME_FOR_EACH_RUN,   /* which points to the innermost frame of the run */
    ENTRY_FRAMES,          /* among the others, after the outermost frame of the run */
};

/* Offsets. One that a version lacks is left 0. */
struct layout {
    enum run_marks marks;
    struct {
        uint8_t frame, cframe;
    } thread;
    struct {
        uint8_t frame, previous;
    } cframe;
    struct {
        uint8_t code, previous, instruction, owner; /* in 3.10 the instruction is an index, and later a pointer */
    } frame;
    struct {
        uint8_t name, file, first_line, line_table, first_traceable, size; /* from 3.11, instructions follow it */
    } code;
    struct {
        uint8_t ascii_data, data;
    } string;
};

enum { OLDEST_MINOR = 10, NEWEST_MINOR = 14 };

static inline struct layout layout_of(unsigned minor) {
    static const struct layout layouts[NEWEST_MINOR - OLDEST_MINOR + 1] = {
        {CFRAME_FOR_EACH_FRAME, {24, 48}, {0, 8}, {32, 24, 96, 0}, {112, 104, 40, 120, 0, 176}, {48, 72}},
        {CFRAME_FOR_EACH_RUN, {0, 56}, {8, 16}, {32, 48, 56, 0}, {128, 112, 72, 136, 168, 184}, {48, 72}},
        {ENTRY_FRAMES, {0, 56}, {0, 8}, {0, 8, 56, 70}, {128, 112, 68, 136, 176, 192}, {40, 56}},
        {ENTRY_FRAMES, {72, 0}, {0, 0}, {0, 8, 56, 70}, {128, 112, 68, 136, 184, 200}, {40, 56}},
        {ENTRY_FRAMES, {72, 0}, {0, 0}, {0, 8, 56, 74}, {128, 112, 68, 136, 192, 208}, {40, 56}},
    };
    return layouts[minor - OLDEST_MINOR];
}
