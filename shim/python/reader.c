#include "python/reader.h"

#include "core/memory.h"

bool reader_ask_kernel(struct reader *reader, uintptr_t address) {
    uintptr_t page = address & -(uintptr_t)SMALLEST_PAGE;
    bool is_readable = stack_is_direct(reader->stack, address) || page_is_readable(page);
    if (is_readable) reader->last_bytes[address / SMALLEST_PAGE % READER_PAGES] = page + SMALLEST_PAGE - 1;
    return is_readable;
}

bool reader_has_array(struct reader *reader, uintptr_t address, size_t bytes) {
    if (address + bytes < address) return false;
    for (uintptr_t page = address & -(uintptr_t)SMALLEST_PAGE; page < address + bytes; page += SMALLEST_PAGE)
        if (!reader_has_page(reader, page)) return false;
    return true;
}
