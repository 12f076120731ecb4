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

static void *run_shims_thread(void *routine) {
    thread_is_shims = true;
    return ((void *(*)(void *))routine)(NULL);
}

int thread_spawn_unmeasured(void *(*routine)(void *)) {
    pthread_t handle;
    /* setuid and its kin wait until every thread has handled that signal. */
    signal_mask mask = signals_change(SIG_SETMASK, ~signal_bit(SAMPLE_SIGNAL));
    int error = REAL(pthread_create)(&handle, NULL, run_shims_thread, routine);
    signals_restore(mask);
    if (!error) pthread_detach(handle);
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
#define STARTS_HELPER_THREAD(name, version)                                                                            \
    WRAPS_VERSION(name, version);                                                                                      \
    EXPORT int name(long a, long b, long c, long d);                                                                   \
    EXPORT int name(long a, long b, long c, long d) {                                                                  \
        int result = REAL(name)(a, b, c, d);                                                                           \
        sample_signal_reclaim();                                                                                       \
        return result;                                                                                                 \
    }

STARTS_HELPER_THREAD(aio_fsync, NULL)
STARTS_HELPER_THREAD(aio_fsync64, NULL)
STARTS_HELPER_THREAD(aio_read, NULL)
STARTS_HELPER_THREAD(aio_read64, NULL)
STARTS_HELPER_THREAD(aio_write, NULL)
STARTS_HELPER_THREAD(aio_write64, NULL)
STARTS_HELPER_THREAD(getaddrinfo_a, NULL)
STARTS_HELPER_THREAD(lio_listio, "GLIBC_2.4")
STARTS_HELPER_THREAD(lio_listio64, "GLIBC_2.4")
STARTS_HELPER_THREAD(mq_notify, NULL)

WRAPS_VERSION(timer_create, "GLIBC_2.3.3");

EXPORT int timer_create(clockid_t clock, struct sigevent *event, timer_t *timer) {
    int result = REAL(timer_create)(clock, event, timer);
    sample_signal_reclaim();
    return result;
}
