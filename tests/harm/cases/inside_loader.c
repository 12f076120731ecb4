/* Works and sleeps inside dl_iterate_phdr while another thread calls backtrace and dladdr without pause.
 * A profiler that takes the loader's or libgcc's locks deadlocks. */
#include "case.h"
#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>

CASE_WORK uint64_t case_work(uint64_t value, long units) { return spin(value, units); }

static int visit(struct dl_phdr_info *module, size_t size, void *sum) {
    *(uint64_t *)sum = case_work(*(uint64_t *)sum, 3000);
    usleep(200);
    return 1;
}

static KEEP_FRAME void *traces(void *unused) {
    void *frames[32];
    int depth = backtrace(frames, COUNT(frames));
    for (int i = 0; i < 3000; i++) {
        Dl_info symbol;
        CHECK(backtrace(frames, COUNT(frames)) == depth && dladdr(frames[0], &symbol));
        case_work(1, 25);
    }
    return (void *)(uintptr_t)depth;
}

int main(void) {
    uint64_t sum = 1;
    pthread_t thread = start_thread(traces, 0);
    for (int i = 0; i < 35; i++) dl_iterate_phdr(visit, &sum);
    printf("%d frames in main\n", (int)(uintptr_t)traces(NULL));
    CHECK(join_thread(thread) >= 2);
    return done(sum);
}
