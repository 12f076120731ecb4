/* Locks, sleeps, prints and sets signals before any library's constructor, and inside its allocator, as jemalloc does.
 * A profiler's wrappers must work before it has started and after it has ended, and may not allocate to get ready. */
#include "case.h"
#include <sys/syscall.h>

static pthread_mutex_t mutex = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;

CASE_WORK uint64_t case_work(uint64_t value) { return spin(value, 150000); }

/* Each block has its size before it, and is never used again. */
static void *allocate(size_t size) {
    static _Alignas(16) char heap[1 << 20];
    static size_t used;
    CHECK(pthread_mutex_lock(&mutex) == 0);
    if (!used) {
        char setting;
        long file = syscall(SYS_openat, AT_FDCWD, "/dev/zero", O_RDONLY);
        CHECK(read((int)file, &setting, 1) == 1 && close((int)file) == 0);
    }
    size_t *block = (size_t *)(heap + used) + 2;
    used += (size + 31) & ~(size_t)15;
    CHECK(used <= sizeof heap && pthread_mutex_unlock(&mutex) == 0);
    block[-1] = size;
    return block;
}

void *malloc(size_t size) { return allocate(size); }

void *calloc(size_t count, size_t size) { return allocate(count * size); }

void *realloc(void *old, size_t size) {
    size_t old_size = old ? ((size_t *)old)[-1] : 0;
    return memcpy(allocate(size), old ? old : "", old_size < size ? old_size : size);
}

void free(void *block) {}

static void use_libc(const char *when) {
    struct sigaction action;
    CHECK(usleep(100) == 0 && sigaction(SIGUSR1, NULL, &action) == 0 && sigaltstack(NULL, &(stack_t){0}) == 0);
    CHECK(dprintf(STDERR_FILENO, "%s %.1f\n", when, 0.5) > 0);
}

static void before_constructors(void) { use_libc("early"); }
__attribute__((used, section(".preinit_array"))) static void (*const run_first)(void) = before_constructors;

/* Streams are flushed after every destructor and exit handler. */
static ssize_t after_destructors(void *unused, const char *text, size_t size) {
    use_libc("late");
    return (ssize_t)size;
}

int main(void) {
    FILE *unflushed = fopencookie(NULL, "w", (cookie_io_functions_t){.write = after_destructors});
    CHECK(unflushed && fputs("text", unflushed) >= 0);
    return done(case_work(1));
}
