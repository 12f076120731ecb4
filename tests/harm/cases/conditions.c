/* Waits on condition variables with either clock and on semaphores, between threads and between processes.
 * A profiler must reach the current version of each call: the old ones know no clocks and lay the object out anew. */
#include "case.h"
#include <semaphore.h>
#include <threads.h>

enum { TURNS = 200, WAIT_NS = 5000000 };
static struct table {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    sem_t finished;
    int turn;
    uint64_t sum;
} * table;

CASE_WORK uint64_t case_work(uint64_t value) { return spin(value, 450); }

static void *plays(void *side) {
    CHECK(pthread_mutex_lock(&table->mutex) == 0);
    for (int turn = (int)(uintptr_t)side; turn < TURNS; turn += 2) {
        while (table->turn != turn) CHECK(pthread_cond_wait(&table->changed, &table->mutex) == 0);
        table->sum = case_work(table->sum);
        table->turn++;
        CHECK((side ? pthread_cond_signal : pthread_cond_broadcast)(&table->changed) == 0);
    }
    CHECK(pthread_mutex_unlock(&table->mutex) == 0 && sem_post(&table->finished) == 0);
    return NULL;
}

static void play(clockid_t clock, int sharing) {
    pthread_mutexattr_t for_mutex;
    pthread_condattr_t for_condition;
    CHECK(pthread_mutexattr_init(&for_mutex) == 0 && pthread_mutexattr_setpshared(&for_mutex, sharing) == 0);
    CHECK(pthread_condattr_init(&for_condition) == 0 && pthread_condattr_setpshared(&for_condition, sharing) == 0);
    CHECK(pthread_condattr_setclock(&for_condition, clock) == 0 && sem_init(&table->finished, sharing, 0) == 0);
    CHECK(pthread_mutex_init(&table->mutex, &for_mutex) == 0 &&
          pthread_cond_init(&table->changed, &for_condition) == 0);
    table->turn = 0;

    int64_t end = nanoseconds_on(clock) + WAIT_NS;
    struct timespec deadline = timespec_of(end);
    CHECK(pthread_mutex_lock(&table->mutex) == 0);
    CHECK(pthread_cond_timedwait(&table->changed, &table->mutex, &deadline) == ETIMEDOUT);
    CHECK(nanoseconds_on(clock) >= end && pthread_mutex_unlock(&table->mutex) == 0);

    pid_t child = sharing ? fork() : -1;
    if (child == 0) _exit(plays((void *)1) != NULL);
    if (!sharing) pthread_detach(start_thread(plays, 1));
    plays(NULL);
    for (int i = 0; i < 2; i++) CHECK(sem_wait(&table->finished) == 0);
    CHECK(sem_trywait(&table->finished) == -1 && errno == EAGAIN);
    CHECK(sem_timedwait(&table->finished, &(struct timespec){0}) == -1 && errno == ETIMEDOUT);
    CHECK(sem_post(&table->finished) == 0);
    CHECK(sem_timedwait(&table->finished, &(struct timespec){0, -1}) == -1 && errno == EINVAL);
    if (sharing) CHECK(wait_child(child) == 0);
}

static int sleeps(void *unused) { return thrd_sleep(&(struct timespec){0, WAIT_NS}, NULL) - 3; }

int main(void) {
    table = mmap(NULL, sizeof *table, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    play(CLOCK_REALTIME, PTHREAD_PROCESS_SHARED);
    play(CLOCK_MONOTONIC, PTHREAD_PROCESS_PRIVATE);
    thrd_t thread;
    int result;
    CHECK(thrd_create(&thread, sleeps, NULL) == thrd_success && thrd_join(thread, &result) == thrd_success);
    return done(table->sum + result);
}
