/* Uses robust, recursive, error-checking and priority-inheriting mutexes, read-write locks and barriers.
 * A profiler that tries a lock before it waits for it must still give each kind's own answers. */
#include "case.h"

static pthread_mutex_t mutex;
static pthread_rwlock_t shared = PTHREAD_RWLOCK_INITIALIZER;
static pthread_barrier_t barrier;
static uint64_t sum = 1;

CASE_WORK uint64_t case_work(uint64_t value, long units) { return spin(value, units); }

static void make_mutex(int type, int robustness, int protocol) {
    pthread_mutexattr_t attributes;
    CHECK(pthread_mutexattr_init(&attributes) == 0 && pthread_mutexattr_settype(&attributes, type) == 0);
    CHECK(pthread_mutexattr_setrobust(&attributes, robustness) == 0);
    CHECK(pthread_mutexattr_setprotocol(&attributes, protocol) == 0 && pthread_mutex_init(&mutex, &attributes) == 0);
}

static void *contends(void *unused) {
    uintptr_t was_serial = pthread_barrier_wait(&barrier) == PTHREAD_BARRIER_SERIAL_THREAD;
    for (int i = 0; i < 50; i++) {
        errno = EDOM;
        CHECK(pthread_mutex_lock(&mutex) == 0 && errno == EDOM);
        sum = case_work(sum, 250);
        CHECK(pthread_mutex_unlock(&mutex) == 0);
    }
    return (void *)was_serial;
}

static void contend(void) {
    pthread_t other = start_thread(contends, 0);
    CHECK((uintptr_t)contends(NULL) + join_thread(other) == 1);
}

static void *dies_holding(void *unused) {
    CHECK(pthread_mutex_lock(&mutex) == 0);
    pthread_barrier_wait(&barrier);
    return (void *)case_work(1, 5000);
}

static void *times_out(void *unused) {
    struct timespec soon = timespec_of(nanoseconds_on(CLOCK_REALTIME) + 2000000);
    CHECK(pthread_mutex_timedlock(&mutex, &soon) == ETIMEDOUT && pthread_mutex_unlock(&mutex) == EPERM);
    CHECK(pthread_rwlock_timedrdlock(&shared, &soon) == ETIMEDOUT);
    CHECK(pthread_mutex_timedlock(&mutex, &(struct timespec){0, -1}) == EINVAL);
    return NULL;
}

int main(void) {
    CHECK(pthread_barrier_init(&barrier, NULL, 2) == 0);
    make_mutex(PTHREAD_MUTEX_ERRORCHECK, PTHREAD_MUTEX_STALLED, PTHREAD_PRIO_NONE);
    CHECK(pthread_mutex_lock(&mutex) == 0 && pthread_rwlock_wrlock(&shared) == 0);
    CHECK(pthread_mutex_lock(&mutex) == EDEADLK && pthread_rwlock_rdlock(&shared) == EDEADLK);
    join_thread(start_thread(times_out, 0));
    CHECK(pthread_mutex_unlock(&mutex) == 0 && pthread_rwlock_unlock(&shared) == 0);
    CHECK(pthread_rwlock_timedrdlock(&shared, &(struct timespec){0, -1}) == EINVAL);
    CHECK(pthread_join(pthread_self(), NULL) == EDEADLK);
    contend();

    make_mutex(PTHREAD_MUTEX_RECURSIVE, PTHREAD_MUTEX_STALLED, PTHREAD_PRIO_NONE);
    for (int i = 0; i < 3; i++) CHECK(pthread_mutex_lock(&mutex) == 0);
    for (int i = 0; i < 4; i++) CHECK(pthread_mutex_unlock(&mutex) == (i < 3 ? 0 : EPERM));
    contend();

    make_mutex(PTHREAD_MUTEX_NORMAL, PTHREAD_MUTEX_STALLED, PTHREAD_PRIO_INHERIT);
    contend();

    make_mutex(PTHREAD_MUTEX_NORMAL, PTHREAD_MUTEX_ROBUST, PTHREAD_PRIO_NONE);
    for (int round = 0; round < 3; round++) {
        pthread_t owner = start_thread(dies_holding, 0);
        pthread_barrier_wait(&barrier);
        if (round == 0) join_thread(owner);
        CHECK(pthread_mutex_lock(&mutex) == EOWNERDEAD);
        if (round > 0) join_thread(owner);
        if (round < 2) CHECK(pthread_mutex_consistent(&mutex) == 0);
        CHECK(pthread_mutex_unlock(&mutex) == 0);
        if (round < 2) contend();
    }
    for (int i = 0; i < 2; i++) CHECK(pthread_mutex_lock(&mutex) == ENOTRECOVERABLE);
    return done(sum);
}
