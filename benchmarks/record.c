/* Built into a copy of the shim: unwinds the caller and adds to its context, which it returns. */
#include "core/call.h"
#include "core/thread.h"

EXPORT uint32_t record_caller(void);

uint32_t record_caller(void) {
    static struct metric metric = {.name = "CALLS", .description = "calls of record_caller"};
    struct thread *thread = current_thread;
    if (!thread || !thread_claim(thread)) return 0;
    uint32_t context = call_context(thread, __builtin_return_address(0));
    bool recorded = context && tree_add(&thread->tree, context, &metric, 1, 1);
    thread_unclaim(thread);
    return recorded ? context : 0;
}
