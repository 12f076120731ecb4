/* Limits its address space, uses all of it up, and then starts a thread on a stack that it had set aside.
 * A profiler can map nothing more, and must neither fail the thread nor crash. */
#include "case.h"
#include <sys/resource.h>

enum { STACK_BYTES = 1 << 18 };

CASE_WORK void *case_work(void *units) { return (void *)spin(1, (long)units); }

int main(void) {
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    CHECK(pthread_attr_setstack(&attributes, guarded_stack(STACK_BYTES), STACK_BYTES) == 0);
    puts("starting"); /* gives malloc some room */
    uint64_t sum = (uintptr_t)case_work((void *)100000);

    CHECK(setrlimit(RLIMIT_AS, &(struct rlimit){64 << 20, 64 << 20}) == 0);
    CHECK(mmap(NULL, 32 << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
    for (size_t bytes = 16 << 20; bytes >= 4096; bytes /= 2)
        while (mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED) continue;
    CHECK(pthread_create(&thread, &attributes, case_work, (void *)20000) == 0);
    sum += join_thread(thread);
    return done(sum + (uintptr_t)case_work((void *)80000));
}
