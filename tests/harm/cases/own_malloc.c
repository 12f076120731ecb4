/* Replaces malloc with its own allocator, which changes the signal mask while it holds its lock.
 * A profiler must not re-enter the allocator, from a sample or from a wrapped libc call. */
#include "case.h"

enum { HEADER = 16, CLASSES = 40 };
static void *free_lists[CLASSES];
static char lock;
static __thread volatile int inside;

static void enter(void) {
    static const char message[] = "allocator re-entered\n";
    if (inside++) _exit(write(STDOUT_FILENO, message, sizeof message - 1) < 0 ? 97 : 98);
    while (__atomic_test_and_set(&lock, __ATOMIC_ACQUIRE)) sched_yield();
}

static void leave(void) {
    __atomic_clear(&lock, __ATOMIC_RELEASE);
    inside--;
}

static void *map_block(size_t size) {
    sigset_t all, saved;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &saved);
    void *block = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    sigprocmask(SIG_SETMASK, &saved, NULL);
    return block == MAP_FAILED ? NULL : block;
}

KEEP_FRAME static void *allocate(size_t size) {
    size_t class = 5;
    while (((size_t)1 << class) - HEADER < size)
        if (++class == CLASSES) return NULL;
    enter();
    size_t *block = free_lists[class];
    if (block)
        free_lists[class] = *(void **)block;
    else
        block = map_block((size_t)1 << class);
    spin(class, 1);
    leave();
    if (!block) return NULL;
    block[0] = (size_t)block; /* header: where the block starts, and its size class */
    block[1] = class;
    return block + 2;
}

void *malloc(size_t size) { return allocate(size); }

void *aligned_alloc(size_t alignment, size_t size) {
    size_t *plain = allocate(size + alignment);
    if (!plain) return NULL;
    size_t *aligned = (size_t *)(((size_t)plain + alignment - 1) & -alignment);
    memmove(aligned - 2, plain - 2, HEADER);
    return aligned;
}

void *memalign(size_t alignment, size_t size) { return aligned_alloc(alignment, size); }

int posix_memalign(void **result, size_t alignment, size_t size) {
    return (*result = aligned_alloc(alignment, size)) ? 0 : ENOMEM;
}

KEEP_FRAME void free(void *pointer) {
    if (!pointer) return;
    size_t *header = (size_t *)pointer - 2, class = header[1];
    void **block = (void **)header[0];
    enter();
    *block = free_lists[class];
    free_lists[class] = block;
    leave();
}

void *calloc(size_t count, size_t size) {
    void *pointer = __builtin_mul_overflow(count, size, &size) ? NULL : allocate(size);
    if (pointer) explicit_bzero(pointer, size);
    return pointer;
}

void *realloc(void *old, size_t size) {
    void *pointer = allocate(size);
    if (pointer && old) {
        size_t *header = (size_t *)old - 2, room = header[0] + ((size_t)1 << header[1]) - (size_t)old;
        memcpy(pointer, old, room < size ? room : size);
        free(old);
    }
    return pointer;
}

CASE_WORK void *case_work(void *seed) {
    uint64_t sum = (uintptr_t)seed;
    for (int i = 0; i < 50000; i++) {
        char *text;
        CHECK(asprintf(&text, "%*d", i % 90, i) > 0);
        sum = sum * 31 + strlen(text);
        free(text);
    }
    return (void *)sum;
}

int main(void) {
    uint64_t sum = 0;
    for (int i = 0; i < 4; i++) sum += join_thread(start_thread(case_work, i));
    return done(sum);
}
