/* The functions that every allocator has. They carry no version, since jemalloc's and tcmalloc's have none. */
#include <malloc.h>
#include <stdlib.h>

#include "core/real.h"
#include "memory/wrappers/wrapper.h"

WRAPS(calloc);
WRAPS(free);
WRAPS(malloc);
WRAPS(realloc);
WRAPS(posix_memalign);
WRAPS(aligned_alloc);
WRAPS(memalign);
WRAPS(valloc);
WRAPS(pvalloc);

static void free_slowly(void *address);

/* The real one, once it has been looked up, so that the quick path need not ask. */
static __typeof__(free) *free_untracked = free_slowly;

static void *refuse(void) { return NULL; }

/* All are looked up at the first call, since a later dlsym would clear the program's pending dlerror. Before glibc 2.34
 * dlsym calls calloc, and does without if that fails. */
__attribute__((noinline, cold)) static void *resolve(struct real_function *wanted) {
    static struct real_function *const all[] = {&real_calloc,   &real_free,           &real_malloc,
                                                &real_realloc,  &real_posix_memalign, &real_aligned_alloc,
                                                &real_memalign, &real_valloc,         &real_pvalloc};
    static THREAD_LOCAL volatile bool is_resolving;
    if (is_resolving) return refuse;
    is_resolving = true;
    for (size_t i = 0; i < COUNT(all); i++) real_address(all[i]);
    STORE(free_untracked, real_free.address);
    is_resolving = false;
    return wanted->address;
}

static inline void *next_address(struct real_function *function) {
    void *address = LOAD(function->address);
    return address ? address : resolve(function);
}

#define NEXT(name) ((__typeof__(name) *)next_address(&real_##name))

/* These two are apart so that the quick paths need no frame. */
__attribute__((noinline)) static void *malloc_slowly(size_t bytes, const void *call_site) {
    uint64_t gap_before = begin_allocation();
    return end_allocation(gap_before, NEXT(malloc)(bytes), bytes, call_site);
}

__attribute__((noinline)) static void free_slowly(void *address) {
    if (may_be_tracked(address)) report_free(address);
    NEXT(free)(address);
}

/* There is no gap until a call has taken the slow path, and so has looked the functions up. */
EXPORT void *malloc(size_t bytes) {
    if (!passes_unsampled(bytes)) return malloc_slowly(bytes, __builtin_return_address(0));
    return ((__typeof__(malloc) *)real_malloc.address)(bytes);
}

EXPORT void free(void *address) {
    if (may_be_tracked(address))
        free_slowly(address);
    else
        free_untracked(address);
}

EXPORT void *calloc(size_t count, size_t size) { return ALLOCATES(NEXT(calloc)(count, size), count * size); }

EXPORT void *realloc(void *old, size_t bytes) { return REALLOCATES(NEXT(realloc)(old, bytes), old, bytes); }

/* glibc's calls realloc, which may be the program's own. The profile then lacks a frame of libc, as it should. */
EXPORT void *reallocarray(void *old, size_t count, size_t size) {
    size_t bytes;
    if (!__builtin_mul_overflow(count, size, &bytes)) return realloc(old, bytes);
    errno = ENOMEM;
    return NULL;
}

EXPORT int posix_memalign(void **result, size_t alignment, size_t bytes) {
    int error;
    ALLOCATES((error = NEXT(posix_memalign)(result, alignment, bytes)) ? NULL : *result, bytes);
    return error;
}

EXPORT void *aligned_alloc(size_t alignment, size_t bytes) {
    return ALLOCATES(NEXT(aligned_alloc)(alignment, bytes), bytes);
}

EXPORT void *memalign(size_t alignment, size_t bytes) { return ALLOCATES(NEXT(memalign)(alignment, bytes), bytes); }

EXPORT void *valloc(size_t bytes) { return ALLOCATES(NEXT(valloc)(bytes), bytes); }

EXPORT void *pvalloc(size_t bytes) { return ALLOCATES(NEXT(pvalloc)(bytes), bytes); }
