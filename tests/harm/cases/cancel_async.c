/* Cancels computing threads asynchronously, at any instant.
 * A profiler must not be cancelled halfway through a sample, or keep the cleanup handler from running. */
#include "case.h"
#include <semaphore.h>

static sem_t started;
static int cleanups;

CASE_WORK uint64_t case_work(uint64_t value, long units) { return spin(value, units); }

static void clean_up(void *unused) { cleanups++; }

static void *computes(void *unused) {
    pthread_cleanup_push(clean_up, NULL);
    sem_post(&started);
    pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
    for (;;) case_work(1, 100);
    pthread_cleanup_pop(0);
}

int main(void) {
    uint64_t sum = 1;
    CHECK(sem_init(&started, 0, 0) == 0);
    for (int round = 0; round < 100; round++) {
        pthread_t thread = start_thread(computes, 0);
        CHECK(sem_wait(&started) == 0);
        sum = case_work(sum, round * 37 % 100 * 30);
        CHECK(pthread_cancel(thread) == 0 && join_thread(thread) == (uintptr_t)PTHREAD_CANCELED);
        CHECK(cleanups == round + 1);
    }
    return done(sum);
}
