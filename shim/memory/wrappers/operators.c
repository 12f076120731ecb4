/* C++'s operators, by their mangled names, and the other functions that only some allocators have. Each has a size or a
 * block, and up to two more arguments in integer registers. */
#include "memory/wrappers/wrapper.h"

typedef void *allocator(size_t, long, long);
typedef void deallocator(void *, long, long);

#define NEW_FORMS(DO, name)                                                                                            \
    DO(name) DO(name##RKSt9nothrow_t) DO(name##St11align_val_t) DO(name##St11align_val_tRKSt9nothrow_t)
#define DELETE_FORMS(DO, name) NEW_FORMS(DO, name) DO(name##m) DO(name##mSt11align_val_t)

#define ALLOCATORS(DO) NEW_FORMS(DO, _Znwm) NEW_FORMS(DO, _Znam) DO(mallocx)
#define DEALLOCATORS(DO)                                                                                               \
    DELETE_FORMS(DO, _ZdlPv) DELETE_FORMS(DO, _ZdaPv) DO(free_sized) DO(free_aligned_sized) DO(dallocx) DO(sdallocx)

#define WRAP_ALLOCATOR(name)                                                                                           \
    static void *real_##name;                                                                                          \
    static void *wrap_##name(size_t bytes, long b, long c) {                                                           \
        return ALLOCATES(((allocator *)real_##name)(bytes, b, c), bytes);                                              \
    }

#define WRAP_DEALLOCATOR(name)                                                                                         \
    static void *real_##name;                                                                                          \
    static void wrap_##name(void *address, long b, long c) {                                                           \
        if (may_be_tracked(address)) report_free(address);                                                             \
        ((deallocator *)real_##name)(address, b, c);                                                                   \
    }

ALLOCATORS(WRAP_ALLOCATOR)
DEALLOCATORS(WRAP_DEALLOCATOR)

static void *real_rallocx;
static void *wrap_rallocx(void *old, size_t bytes, long flags) {
    return REALLOCATES(((void *(*)(void *, size_t, long))real_rallocx)(old, bytes, flags), old, bytes);
}

/* The C++ runtime's other forms call these two, which round the size up and call the malloc family. */
static void *real_plain_new, *real_aligned_new;

static inline void expect_malloc(size_t bytes, size_t alignment, const void *call_site) {
    allocating.operator_new.bytes = bytes;
    allocating.operator_new.rounded_bytes = (max_u64(bytes, 1) + alignment - 1) & -alignment;
    allocating.operator_new.call_site = call_site;
}

static void *wrap_plain_new(size_t bytes) {
    expect_malloc(bytes, 1, __builtin_return_address(0));
    return ((allocator *)real_plain_new)(bytes, 0, 0);
}

static void *wrap_aligned_new(size_t bytes, long alignment) {
    expect_malloc(bytes, (size_t)alignment, __builtin_return_address(0));
    return ((allocator *)real_aligned_new)(bytes, alignment, 0);
}

#define ENTRY(name) {#name, wrap_##name, &real_##name},

static const struct heap_function of_allocator[] = {ALLOCATORS(ENTRY) DEALLOCATORS(ENTRY) ENTRY(rallocx){0}};

static const struct heap_function of_cxx_runtime[] = {
    {"_Znwm", wrap_plain_new, &real_plain_new}, {"_ZnwmSt11align_val_t", wrap_aligned_new, &real_aligned_new}, {0}};

const struct heap_wrappers hpcscope_heap_wrappers = {of_allocator, of_cxx_runtime};
