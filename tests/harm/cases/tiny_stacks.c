/* Runs threads on PTHREAD_STACK_MIN stacks and uses most of that room.
 * A profiler's handler frames and thread-local data must not overflow them or make pthread_create fail. */
#include "case.h"
#include <limits.h>

CASE_WORK void *case_work(void *seed) {
    volatile char scratch[9 * 1024];
    for (int i = COUNT(scratch) - 1; i >= 0; i--) scratch[i] = (char)i;
    return (void *)(spin((uintptr_t)seed, 100000) + scratch[77]);
}

int main(void) {
    pthread_attr_t attributes;
    pthread_t threads[4];
    uint64_t sum = 0;
    pthread_attr_init(&attributes);
    CHECK(pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN) == 0);
    for (long i = 0; i < COUNT(threads); i++)
        CHECK(pthread_create(&threads[i], &attributes, case_work, (void *)i) == 0);
    for (int i = 0; i < COUNT(threads); i++) sum += join_thread(threads[i]);
    return done(sum);
}
