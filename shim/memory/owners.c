#include "memory/owners.h"

#include <string.h>

#include "core/text.h"
#include "memory/heap.h"

#pragma weak hpcscope_heap_wrappers

enum role {
    OF_PROGRAM,
    C_LIBRARY,
    LOADER,
    KEEPER,  /* all that it allocates is for itself */
    RUNTIME, /* it allocates for its callers, except while it starts */
};

enum {
    MOST_LIBRARIES = 64,
    /* Deeper in libc are the buffers and caches that a call sets up on its way. */
    DEEPEST_RESULT = 3,
    MOST_JUMPS = 2,
    SHORT_FUNCTION_BYTES = 96,
};

static const struct {
    const char *prefix;
    enum role role;
} system_names[] = {
    {"libc.so", C_LIBRARY},  {"ld-linux", LOADER},   {"libpthread.so", KEEPER}, {"libdl.so", KEEPER},
    {"librt.so", KEEPER},    {"libnss_", KEEPER},    {"libresolv.so", KEEPER},  {"libgcc_s.so", KEEPER},
    {"libgomp", KEEPER},     {"libomp", KEEPER},     {"libiomp5", KEEPER},      {"libcupti", KEEPER},
    {"libstdc++.", RUNTIME}, {"libc++.so", RUNTIME}, {"libc++abi.", RUNTIME},   {"libgfortran", RUNTIME},
};

/* The functions of libc that give their caller something to free. */
static const char *const giver_names[] = {
    "strdup",
    "strndup",
    "wcsdup",
    "asprintf",
    "vasprintf",
    "__asprintf_chk",
    "__vasprintf_chk",
    "getline",
    "getdelim",
    "realpath",
    "getcwd",
    "get_current_dir_name",
    "canonicalize_file_name",
    "fopen",
    "fdopen",
    "fmemopen",
    "fopencookie",
    "open_memstream",
    "popen",
    "tmpfile",
    "opendir",
    "fdopendir",
    "scandir",
    "glob",
    "getifaddrs",
    "backtrace_symbols",
    "tempnam",
    "__sched_cpualloc",
    "_obstack_begin",
    "_obstack_newchunk",
    "tsearch",
};

static uintptr_t givers[COUNT(giver_names)];
/* std::ios_base::sync_with_stdio, which gives the standard streams buffers for good. */
static uintptr_t unsyncing;

static struct {
    uintptr_t bias, dynamic; /* its code lies between them */
    enum role role;
} libraries[MOST_LIBRARIES];
static size_t library_count;

static enum role role_of_name(const char *name) {
    for (size_t i = 0; name && i < COUNT(system_names); i++)
        if (text_after(name, system_names[i].prefix, strlen(system_names[i].prefix))) return system_names[i].role;
    return OF_PROGRAM;
}

void owners_learn(const struct library *library, bool is_allocator) {
    enum role role = role_of_name(library->soname);
    if (role == OF_PROGRAM && is_allocator) role = RUNTIME;
    for (size_t i = 0; role == C_LIBRARY && i < COUNT(givers); i++)
        givers[i] = (uintptr_t)library_symbol(library, giver_names[i]);
    if (role == RUNTIME && !unsyncing)
        unsyncing = (uintptr_t)library_symbol(library, "_ZNSt8ios_base15sync_with_stdioEb");

    /* It may have taken the place of one that was unloaded. */
    size_t index = 0;
    while (index < library_count && libraries[index].bias != library->bias) index++;
    if (index == MOST_LIBRARIES || (index == library_count && role == OF_PROGRAM)) return;
    libraries[index].bias = library->bias;
    libraries[index].dynamic = (uintptr_t)library->dynamic;
    libraries[index].role = role;
    if (index == library_count) STORE(library_count, index + 1);
}

static const struct module *module_of(frame code) {
    uint32_t number = frame_module_number(code);
    return number && number != GRAFT_MODULE_NUMBER && !frame_line(code) ? module_numbered(number) : NULL;
}

static enum role role_at(const struct unwinder *unwinder, size_t depth) {
    const struct module *module = depth < unwinder->count ? module_of(unwinder->frames[depth]) : NULL;
    for (size_t i = 0; module && i < LOAD(library_count); i++)
        if (libraries[i].bias == module->bias) return libraries[i].role;
    return OF_PROGRAM;
}

static enum role role_of_call(const void *call_site) {
    for (size_t i = 0; i < LOAD(library_count); i++)
        if ((uintptr_t)call_site >= libraries[i].bias && (uintptr_t)call_site < libraries[i].dynamic)
            return libraries[i].role;
    return OF_PROGRAM;
}

/* The run-time address of the function that holds a module's code. */
static uintptr_t function_at(const struct module *module, uintptr_t address) {
    struct rule rule = {0};
    rule_at(address, true, &(bool){false}, &rule);
    return module->bias + frame_address(rule_function(rule));
}

static uintptr_t function_of(frame code) {
    const struct module *module = module_of(code);
    return function_at(module, module->bias + frame_address(code));
}

/* Where a jump at this address would lead, or 0. */
static uintptr_t jump_target(uintptr_t address) {
    int32_t word;
#if defined(__x86_64__)
    const uint8_t *code = (const uint8_t *)address;
    if (code[0] == 0xeb) return address + 2 + (int8_t)code[1];
    memcpy(&word, code + 1, sizeof word);
    return code[0] == 0xe9 ? address + 5 + word : 0;
#else
    memcpy(&word, (const void *)address, sizeof word);
    return address % 4 == 0 && (uint32_t)word >> 26 == 5 ? address + ((int32_t)((uint32_t)word << 6) >> 4) : 0;
#endif
}

/* Many entry points of libc only jump to a nameless function, and so are in no call path. */
static bool leads_to(const struct module *module, uintptr_t from, uintptr_t function, int jumps) {
    if (from == function) return true;
    if (!jumps || from < module->code_start || from + SHORT_FUNCTION_BYTES + sizeof(uint64_t) > module->code_end)
        return false;
    for (uintptr_t address = from; address < from + SHORT_FUNCTION_BYTES; address++) {
        uintptr_t target = jump_target(address);
        if (target && leads_to(module, target, function, jumps - 1) && function_at(module, address) == from)
            return true;
    }
    return false;
}

static bool is_giver(frame code) {
    uintptr_t function = function_of(code);
    for (size_t i = 0; i < COUNT(givers); i++)
        if (leads_to(module_of(code), givers[i], function, MOST_JUMPS)) return true;
    return false;
}

/* The allocator may have jumped back to a wrapper from within another. */
static bool is_profilers(const void *call_site) {
    const struct module *module = module_at((uintptr_t)call_site, &(bool){false});
    return module && module->is_ours &&
           module != module_at((uintptr_t)hpcscope_heap_wrappers.of_allocator->wrapper, &(bool){false});
}

enum hs_heap_owner owner_of_path(const struct unwinder *unwinder, const void *call_site) {
    if (is_profilers(call_site)) return HS_HEAP_PROFILER;
    /* OpenMP's frames are hidden, and an idle thread's path is not unwound at all. */
    if (!unwinder->count || role_of_call(call_site) == KEEPER) return owner_of_call(call_site);
    size_t depth = 0;
    while (role_at(unwinder, depth) == C_LIBRARY) depth++;
    if (depth && (depth > DEEPEST_RESULT || !is_giver(unwinder->frames[depth - 1]))) return HS_HEAP_SYSTEM;
    for (; role_at(unwinder, depth) == RUNTIME; depth++)
        if (function_of(unwinder->frames[depth]) == unsyncing) return HS_HEAP_SYSTEM;
    /* A runtime's frames directly under the loader's are those of its constructor. */
    enum role caller = role_at(unwinder, depth);
    return caller == LOADER || caller == KEEPER ? HS_HEAP_SYSTEM : HS_HEAP_PROGRAM;
}

enum hs_heap_owner owner_of_call(const void *call_site) {
    enum role role = role_of_call(call_site);
    return role == OF_PROGRAM || role == RUNTIME ? HS_HEAP_PROGRAM : HS_HEAP_SYSTEM;
}
