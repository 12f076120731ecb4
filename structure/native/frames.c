// The bounds of functions according to .eh_frame, which even stripped binaries keep.
#include "constants.h"
#include "cursor.h"

// A longer header is no compiler's, and would be read again for each record that refers to it.
enum { MAX_COMMON_HEADER_BYTES = 128 };

static uint64_t read_encoded(struct cursor *cursor, uint8_t encoding) {
    switch (encoding & DW_EH_PE_format_mask) {
    case DW_EH_PE_absptr:
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8: return read_fixed(cursor, 8);
    case DW_EH_PE_udata4: return read_fixed(cursor, 4);
    case DW_EH_PE_sdata4: return sign_extend(read_fixed(cursor, 4), 32);
    case DW_EH_PE_udata2: return read_fixed(cursor, 2);
    case DW_EH_PE_sdata2: return sign_extend(read_fixed(cursor, 2), 16);
    case DW_EH_PE_uleb128: return read_uleb(cursor);
    case DW_EH_PE_sleb128: return read_sleb(cursor);
    default: cursor_fail(cursor); return 0;
    }
}

// How the records that share the common entry at `offset` encode their addresses.
static bool read_address_encoding(struct hs_bytes eh_frame, uint64_t offset, uint8_t *encoding) {
    struct cursor section = cursor_at(eh_frame, offset);
    uint8_t offset_size;
    struct cursor record = cursor_take_record(&section, &offset_size);
    uint64_t size = cursor_left(&record);
    struct cursor common = cursor_take(&record, size < MAX_COMMON_HEADER_BYTES ? size : MAX_COMMON_HEADER_BYTES);
    if (read_fixed(&common, 4) != 0) return false;
    read_byte(&common); // the version
    const char *augmentation = read_string(&common);
    *encoding = DW_EH_PE_absptr;
    if (!augmentation || augmentation[0] != 'z') return augmentation != NULL;
    read_uleb(&common); // the code alignment
    read_sleb(&common); // the data alignment
    read_uleb(&common); // the return address register; in version 1 a byte, which reads the same below 128
    read_uleb(&common); // the size of the augmentation's data
    for (const char *letter = augmentation; *letter; letter++) {
        if (*letter == 'R') *encoding = read_byte(&common);
        if (*letter == 'L') read_byte(&common);
        if (*letter == 'P') read_encoded(&common, read_byte(&common));
    }
    return !common.failed;
}

uint64_t hs_frame_ranges(const struct hs_bytes *eh_frame, uint64_t address, struct hs_range *ranges,
                         uint64_t capacity) {
    uint64_t count = 0;
    for (struct cursor section = cursor_at(*eh_frame, 0); cursor_left(&section) && count < capacity;) {
        uint8_t offset_size, encoding;
        struct cursor record = cursor_take_record(&section, &offset_size);
        uint64_t position = record.position, distance_to_common = read_fixed(&record, 4);
        if (distance_to_common == 0 || !read_address_encoding(*eh_frame, position - distance_to_common, &encoding))
            continue;
        uint64_t base = (encoding & DW_EH_PE_base_mask) == DW_EH_PE_pcrel ? address + record.position : 0;
        uint64_t start = base + read_encoded(&record, encoding);
        uint64_t end = start + read_encoded(&record, encoding);
        if (!record.failed && start < end) ranges[count++] = (struct hs_range){start, end};
    }
    return count;
}
