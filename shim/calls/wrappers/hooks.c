/* libhpcscope-calls.so, which pyrun preloads only on request. It passes over excluded functions without calling the
 * core, and then calls the hooks that the program would have had alone. */
#include "calls/hooks.h"

#include <dlfcn.h>
#include <gnu/libc-version.h>

#include "core/real.h"

/* The core is in the library that is preloaded before this one. */
#pragma weak hpcscope_calls_enter
#pragma weak hpcscope_calls_exit

typedef void hook(void *function, void *call_site);
EXPORT hook enter_hook __asm__("__cyg_profile_func_enter");
EXPORT hook exit_hook __asm__("__cyg_profile_func_exit");

struct excluded_functions *hpcscope_excluded_functions;

WRAPS(__cyg_profile_func_enter);
WRAPS(__cyg_profile_func_exit);

/* Another library's constructor may be instrumented, and run before ours. */
static hook first_enter, first_exit;
static hook *next_enter = first_enter, *next_exit = first_exit;

/* glibc's hooks do nothing, but would show in samples. */
static hook *unless_glibcs(void *address) {
    Dl_info found, glibc;
    bool is_known = address && dladdr(address, &found) && dladdr(gnu_get_libc_version(), &glibc);
    return is_known && found.dli_fbase == glibc.dli_fbase ? NULL : (hook *)address;
}

/* Returns false inside itself: dlsym may call the program's allocator, which may be instrumented. */
static bool find_next_hooks(void) {
    static THREAD_LOCAL volatile bool is_finding;
    if (is_finding) return false;
    is_finding = true;
    STORE(next_enter, unless_glibcs(real_address(&real___cyg_profile_func_enter)));
    STORE(next_exit, unless_glibcs(real_address(&real___cyg_profile_func_exit)));
    is_finding = false;
    return true;
}

__attribute__((constructor)) static void on_load(void) { find_next_hooks(); }

static void first_enter(void *function, void *call_site) {
    if (find_next_hooks() && next_enter) next_enter(function, call_site);
}

static void first_exit(void *function, void *call_site) {
    if (find_next_hooks() && next_exit) next_exit(function, call_site);
}

static inline bool is_counted(const void *function) {
    struct excluded_functions *table = hpcscope_excluded_functions;
    return !table || !excluded_holds(table, (uintptr_t)function);
}

/* These two are out of line, so that the hooks need save no registers for a function that is excluded. */
__attribute__((noinline)) static void enter(void *function, void *call_site, uintptr_t pc, uintptr_t sp, uintptr_t fp,
                                            bool counts) {
    if (counts && hpcscope_calls_enter) hpcscope_calls_enter((uintptr_t)function, (uintptr_t)call_site, pc, sp, fp);
    hook *next = LOAD(next_enter);
    if (next) next(function, call_site);
}

__attribute__((noinline)) static void leave(void *function, void *call_site, uintptr_t pc, uintptr_t sp, bool counts) {
    if (counts && hpcscope_calls_exit) hpcscope_calls_exit((uintptr_t)function, (uintptr_t)call_site, pc, sp);
    hook *next = LOAD(next_exit);
    if (next) next(function, call_site);
}

void enter_hook(void *function, void *call_site) {
    bool counts = is_counted(function);
    if (__builtin_expect(!counts && !LOAD(next_enter), 1)) return;
    enter(function, call_site, (uintptr_t)__builtin_return_address(0), (uintptr_t)__builtin_dwarf_cfa(),
          *(const uintptr_t *)__builtin_frame_address(0), counts);
}

void exit_hook(void *function, void *call_site) {
    bool counts = is_counted(function);
    if (__builtin_expect(!counts && !LOAD(next_exit), 1)) return;
    leave(function, call_site, (uintptr_t)__builtin_return_address(0), (uintptr_t)__builtin_dwarf_cfa(), counts);
}
