/* The calls that start threads. */
#include <pthread.h>
#include <threads.h>

#include "core/process.h"
#include "core/real.h"
#include "core/sample.h"
#include "core/thread.h"

WRAPS(pthread_create);
WRAPS(thrd_create);

static void *run_thread(void *value) {
    struct thread *thread = value;
    struct thread_start start = thread->start;
    sample_signal_reclaim();
    thread_begin(thread);
    return start.routine(start.argument);
}

static size_t stack_bytes(const pthread_attr_t *attributes) {
    size_t bytes = 0;
    pthread_attr_t defaults;
    if (!attributes) pthread_attr_init(&defaults);
    pthread_attr_getstacksize(attributes ? attributes : &defaults, &bytes);
    return bytes;
}

static struct thread *prepare(const pthread_attr_t *attributes, void *(*routine)(void *), void *argument) {
    process_start_early();
    if (!process_is_measured() || !routine) return NULL;
    return thread_create((struct thread_start){routine, argument, stack_bytes(attributes)});
}

EXPORT int pthread_create(pthread_t *handle, const pthread_attr_t *attributes, void *(*routine)(void *),
                          void *argument) {
    struct thread *thread = prepare(attributes, routine, argument);
    int error = REAL(pthread_create)(handle, attributes, thread ? run_thread : routine, thread ? thread : argument);
    if (thread && error) thread_destroy(thread);
    sample_signal_reclaim();
    return error;
}

/* The two kinds of routine differ only in how much of the result register they fill. */
EXPORT int thrd_create(thrd_t *handle, thrd_start_t routine, void *argument) {
    struct thread *thread = prepare(NULL, (void *(*)(void *))(void (*)(void))routine, argument);
    int result = REAL(thrd_create)(handle, thread ? (thrd_start_t)(void (*)(void))run_thread : routine,
                                   thread ? thread : argument);
    if (thread && result != thrd_success) thread_destroy(thread);
    sample_signal_reclaim();
    return result;
}

/* These start helper threads from inside glibc. Those are not sampled, but the first of them takes our signal away.
 * Each has at most four arguments, all in integer registers. */
#define STARTS_HELPER_THREAD(name)                                                                                     \
    WRAPS(name);                                                                                                       \
    EXPORT int name(long a, long b, long c, long d);                                                                   \
    EXPORT int name(long a, long b, long c, long d) {                                                                  \
        __typeof__(name) *real = REAL(name);                                                                           \
        int result = real ? real(a, b, c, d) : (errno = ENOSYS, -1);                                                   \
        sample_signal_reclaim();                                                                                       \
        return result;                                                                                                 \
    }

STARTS_HELPER_THREAD(aio_fsync)
STARTS_HELPER_THREAD(aio_fsync64)
STARTS_HELPER_THREAD(aio_read)
STARTS_HELPER_THREAD(aio_read64)
STARTS_HELPER_THREAD(aio_write)
STARTS_HELPER_THREAD(aio_write64)
STARTS_HELPER_THREAD(getaddrinfo_a)
STARTS_HELPER_THREAD(lio_listio)
STARTS_HELPER_THREAD(lio_listio64)
STARTS_HELPER_THREAD(mq_notify)

WRAPS(timer_create);

EXPORT int timer_create(clockid_t clock, struct sigevent *event, timer_t *timer) {
    __typeof__(timer_create) *real = REAL(timer_create);
    int result = real ? real(clock, event, timer) : (errno = ENOSYS, -1);
    sample_signal_reclaim();
    return result;
}
