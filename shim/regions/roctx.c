/* AMD's ROCTX, in libroctx64 or librocprofiler-sdk-roctx. The library still gets every call, and gives the results. */
#include "core/libraries.h"
#include "openmp/stubs.h"
#include "regions/regions.h"

static const char family;

/* Apart from NVTX's keys, and not 0. */
static uint64_t key_of(uint64_t id) { return id | (uint64_t)1 << 63; }

static int push(const char *name) {
    int level = ((int (*)(const char *))stub_original())(name);
    region_push(&family, region_named(name), __builtin_return_address(0));
    return level;
}

static int pop(void) {
    int (*original)(void) = stub_original();
    region_pop(&family, NULL, __builtin_return_address(0));
    return original();
}

static uint64_t start(const char *name) {
    uint64_t id = ((uint64_t(*)(const char *))stub_original())(name);
    region_start(key_of(id), region_named(name), __builtin_return_address(0));
    return id;
}

static void stop(uint64_t id) {
    void (*original)(uint64_t) = stub_original();
    region_stop(key_of(id), __builtin_return_address(0));
    original(id);
}

void roctx_attach(const struct library *library) {
    static const struct {
        const char *name;
        void *wrapper;
    } functions[] = {
        {"roctxRangePushA", push}, {"roctxRangePop", pop}, {"roctxRangeStartA", start}, {"roctxRangeStop", stop}};
    if (!library_symbol(library, functions[0].name)) return;
    struct rebinding rebindings[COUNT(functions)];
    size_t count = 0;
    for (size_t i = 0; i < COUNT(functions); i++) {
        void *original = library_symbol(library, functions[i].name);
        void *stub = original && !is_stub(original) ? stub_for(original, functions[i].wrapper) : NULL;
        if (stub && library_redefine(library, functions[i].name, stub))
            rebindings[count++] = (struct rebinding){original, stub};
    }
    if (count) libraries_rebind(rebindings, count);
}
