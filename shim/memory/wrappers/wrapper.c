#include "memory/wrappers/wrapper.h"

/* The core is in the library that is preloaded before this one. */
#pragma weak hpcscope_heap_allocated
#pragma weak hpcscope_heap_take
#pragma weak hpcscope_heap_freed
#pragma weak hpcscope_heap_put_back

THREAD_LOCAL struct allocating_thread allocating;
uint8_t filter[1 << FILTER_BITS];

static void filter_add(const void *address, int amount) {
    uint8_t *count = filter_count(address), seen = LOAD(*count);
    while (seen != UINT8_MAX && !__atomic_compare_exchange_n(count, &seen, (uint8_t)(seen + amount), true,
                                                             __ATOMIC_RELAXED, __ATOMIC_RELAXED))
        continue;
}

void report_allocation(const void *address, size_t bytes, const void *call_site) {
    if (!hpcscope_heap_allocated) return;
    const void *hint = call_site;
    if (allocating.operator_new.call_site && allocating.operator_new.rounded_bytes == bytes) {
        bytes = allocating.operator_new.bytes;
        hint = allocating.operator_new.call_site;
    }
    allocating.operator_new.call_site = NULL;
    allocating.last_block = ~(uintptr_t)address;
    enum heap_tracking tracking = hpcscope_heap_allocated(address, bytes, &allocating.sampler, call_site, hint);
    if (tracking == HEAP_SAMPLED) filter_add(address, 1);
    /* Where every block is tracked, counting them would rule nothing out. */
    if (tracking == HEAP_EXACT && LOAD(*filter_count(address)) != UINT8_MAX) STORE(*filter_count(address), UINT8_MAX);
}

void begin_free(const void *address, struct heap_block *block) {
    if (address) hpcscope_heap_take(address, block);
}

void end_free(const void *address, const struct heap_block *block, bool is_freed) {
    if (!is_freed) {
        hpcscope_heap_put_back(address, block);
        return;
    }
    hpcscope_heap_freed(block);
    filter_add(address, -1);
}

void report_free(const void *address) {
    struct heap_block block = {0};
    begin_free(address, &block);
    if (block.site) end_free(address, &block, true);
}
