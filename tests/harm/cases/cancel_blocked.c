/* Cancels threads before and inside blocking calls and stdio, and checks that other calls are no cancellation points.
 * A profiler must let cleanup handlers run, leave no lock held, and add no cancellation point of its own. */
#include "case.h"
#include <poll.h>
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/socket.h>

enum { KINDS = 16 };
static int silent[2], epoll, cleanups, reached_test;
static FILE *input;
static sem_t never, started;
static pthread_t main_thread;
static pthread_mutex_t mutex = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;

CASE_WORK uint64_t case_work(uint64_t value) { return spin(value, 3000); }

static void clean_up(void *unused) {
    CHECK(pthread_mutex_unlock(&mutex) == 0);
    cleanups += case_work(1) != 0;
}

static void block(int kind) {
    char text[8];
    struct epoll_event event;
    struct timespec later = timespec_of(nanoseconds_on(CLOCK_REALTIME) + 100000000000);
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    switch (kind) {
    case 0: CHECK(read(silent[0], text, 1) == 1); break;
    case 1: recv(silent[0], text, 1, 0); break;
    case 2: sleep(100); break;
    case 3: clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &later, NULL); break;
    case 4: poll(NULL, 0, -1); break;
    case 5: select(0, NULL, NULL, NULL, NULL); break;
    case 6: epoll_wait(epoll, &event, 1, -1); break;
    case 7: pause(); break;
    case 8: sigwaitinfo(&set, NULL); break;
    case 9: sem_wait(&never); break;
    case 10: pthread_cond_wait(&condition, &mutex); break;
    case 11: pthread_cond_timedwait(&condition, &mutex, &later); break;
    case 12: pthread_join(main_thread, NULL); break;
    case 13: CHECK(fgets(text, sizeof text, input) != NULL); break;
    case 14: CHECK(fscanf(input, "%7s", text) == 1); break;
    default: CHECK(fread(text, 1, 1, input) == 1);
    }
}

static void *blocks(void *kind) {
    CHECK(pthread_mutex_lock(&mutex) == 0);
    pthread_cleanup_push(clean_up, NULL);
    sem_post(&started);
    block((int)(uintptr_t)kind);
    pthread_cleanup_pop(0);
    return NULL;
}

static void *works_while_cancelled(void *unused) {
    pthread_cancel(pthread_self());
    for (int i = 0; i < 10; i++) {
        pthread_mutex_lock(&mutex);
        case_work(i);
        pthread_mutex_unlock(&mutex);
    }
    reached_test = 1;
    pthread_testcancel();
    return NULL;
}

int main(void) {
    main_thread = pthread_self();
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, silent) == 0 && (input = fdopen(silent[0], "r")) != NULL);
    CHECK((epoll = epoll_create1(0)) >= 0 && sem_init(&never, 0, 0) == 0 && sem_init(&started, 0, 0) == 0);
    uint64_t sum = 1;
    for (int round = 0; round < 2 * KINDS; round++) {
        pthread_t thread = start_thread(blocks, round % KINDS);
        if (round >= KINDS) usleep(1000);
        pthread_cancel(thread);
        CHECK(sem_wait(&started) == 0 && join_thread(thread) == (uintptr_t)PTHREAD_CANCELED);
        CHECK(cleanups == round + 1 && ftrylockfile(input) == 0);
        funlockfile(input);
        sum = case_work(sum);
    }
    CHECK(join_thread(start_thread(works_while_cancelled, 0)) == (uintptr_t)PTHREAD_CANCELED && reached_test);
    return done(sum);
}
