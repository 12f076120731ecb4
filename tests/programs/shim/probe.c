#include "unwind/evaluate.h"
#include "unwind/unwind.h"

#pragma GCC visibility push(default)
#include "probe.h"
#pragma GCC visibility pop

extern void *main_stack_base __asm__("__libc_stack_end");

static struct unwinder unwinder;

__attribute__((constructor)) static void prepare(void) {
    unwind_init();
    unwinder.is_main_stack = true;
    unwinder.walk.stack.high = (uintptr_t)main_stack_base;
    unwinder.walk.stack.low = unwinder.walk.stack.high - (1 << 22);
}

int probe_unwind(const ucontext_t *context, uintptr_t *addresses, int capacity) {
    unwind_interrupted(&unwinder, context, true);
    int count = (int)min_u64(unwinder.count, (uint64_t)capacity);
    for (int i = 0; i < count; i++) {
        uint32_t number = frame_module_number(unwinder.frames[i]);
        addresses[i] = number ? module_numbered(number)->bias + frame_address(unwinder.frames[i]) : 0;
    }
    return frame_module_number(unwinder.frames[unwinder.count - 1]) ? count : -count;
}

int probe_tables(const void *index, size_t index_bytes, const void *tables, size_t table_bytes, uintptr_t address,
                 const ucontext_t *context) {
    struct table_entry entry;
    struct registers callee, caller;
    if (!tables_find(cursor_over((uintptr_t)index, index_bytes), cursor_over((uintptr_t)tables, table_bytes), address,
                     &entry))
        return 0;
    machine_registers(context, &callee);
    evaluate_entry(&entry, &unwinder.walk.stack, &callee, &caller);
    return 1;
}
