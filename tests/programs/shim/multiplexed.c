/* Feeds the reader of a perf event's ring the records that the kernel writes for a counter that shares its hardware
 * with others, and prints what is taken after each. */
#include "core/overflow.h"

#include <stdio.h>
#include <string.h>

size_t page_bytes = SMALLEST_PAGE;

static union {
    struct perf_event_mmap_page control;
    char bytes[2 * SMALLEST_PAGE];
} ring;

static void write_record(uint32_t type, uint64_t count, uint64_t enabled, uint64_t running) {
    uint64_t record[] = {type | (uint64_t)32 << 48, count, enabled, running};
    memcpy(ring.bytes + SMALLEST_PAGE + ring.control.data_head % SMALLEST_PAGE, record, sizeof record);
    ring.control.data_head += sizeof record;
}

int main(void) {
    struct overflow_event event = {.ring = &ring.control};
    write_record(PERF_RECORD_SAMPLE, 1000, 100, 100);
    printf("%lu", overflow_take(&event));
    printf(" %lu", overflow_take(&event));
    write_record(PERF_RECORD_SAMPLE, 2000, 500, 200);
    write_record(PERF_RECORD_THROTTLE, 9, 9, 9);
    printf(" %lu", overflow_take(&event));
    for (uint64_t i = 1; i <= 300; i++) write_record(PERF_RECORD_SAMPLE, 2000 + 10 * i, 500 + 2 * i, 200 + i);
    printf(" %lu\n", overflow_take(&event));
}
