/* Loads and unloads two libraries with different frame layouts, in turn, so that they land at one address.
 * A profiler must not deadlock on the loader, keep a library loaded, or trust stale unwind tables. */
#include "case.h"

#ifdef CASE_LIB
static __thread uint64_t calls;

#if CASE_LIB == 1
#define PLUGIN_BODY plugin_one_body
#else
#define PLUGIN_BODY plugin_two_body
#endif

KEEP_FRAME static uint64_t PLUGIN_BODY(uint64_t value) {
    volatile uint64_t frame[CASE_LIB == 1 ? 32 : 700];
    for (int i = 0; i < COUNT(frame); i++) frame[i] = value + i;
    return spin(frame[7], 40) + frame[COUNT(frame) - 1];
}

KEEP_FRAME uint64_t plugin_run(uint64_t value) {
    CHECK(++calls == 1); /* a fresh copy every time */
    return PLUGIN_BODY(value);
}
#else
#include <dlfcn.h>
#include <libgen.h>

static const char *directory;

CASE_WORK uint64_t case_work(uint64_t value) {
    for (int i = 0; i < 4000; i++) {
        char path[4096];
        snprintf(path, sizeof path, "%s/libcase%d.so", directory, 1 + i % 2);
        void *library = dlopen(path, i % 3 ? RTLD_LAZY : RTLD_NOW);
        CHECK(library != NULL);
        uint64_t (*run)(uint64_t) = (uint64_t(*)(uint64_t))dlsym(library, "plugin_run");
        CHECK(run != NULL);
        value = run(value);
        CHECK(dlclose(library) == 0);
    }
    return value;
}

static void *bystander(void *seed) { return (void *)spin((uintptr_t)seed, 150000); }

int main(int argc, char **argv) {
    CHECK(argc == 1);
    directory = dirname(argv[0]);
    pthread_t thread = start_thread(bystander, 1);
    uint64_t sum = case_work(2);
    return done(sum + join_thread(thread));
}
#endif
