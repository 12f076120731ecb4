#include "python/lines.h"

/* Each pair is a number of bytes of instructions, and their change of line. */
int64_t lines_from_pairs(const uint8_t *table, size_t bytes, int64_t index) {
    int64_t lines = 0, bytes_left = 2 * index;
    for (size_t at = 0; at + 1 < bytes && bytes_left >= 0; at += 2) {
        if ((int8_t)table[at + 1] != INT8_MIN) lines += (int8_t)table[at + 1];
        bytes_left -= table[at];
    }
    return lines;
}

/* Six bits a byte, the lowest first, and the very lowest is the sign. */
static int64_t signed_number(const uint8_t *byte, const uint8_t *end) {
    enum { GOES_ON = 64, MOST_BITS = 36 };
    int64_t value = 0;
    for (int shift = 0; byte < end && shift < MOST_BITS; shift += 6, byte++) {
        value |= (int64_t)(*byte % GOES_ON) << shift;
        if (!(*byte & GOES_ON)) break;
    }
    return value & 1 ? -(value >> 1) : value >> 1;
}

/* Only the first byte of an entry has its top bit set. It holds the entry's form, and how many instructions it has. */
int64_t lines_from_locations(const uint8_t *table, size_t bytes, int64_t index) {
    enum { SAME_LINE = 10, NO_COLUMNS = 13, LONG_FORM = 14 };
    int64_t lines = 0;
    for (const uint8_t *end = table + bytes; table < end && index >= 0; table++) {
        if (!(*table & 0x80)) continue;
        int form = *table >> 3 & 15;
        if (form == NO_COLUMNS || form == LONG_FORM)
            lines += signed_number(table + 1, end);
        else if (form > SAME_LINE && form < NO_COLUMNS)
            lines += form - SAME_LINE;
        index -= (*table & 7) + 1;
    }
    return lines;
}
