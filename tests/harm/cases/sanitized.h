/* The body of the sanitizer cases: threads, a lock, a signal handler, stdio and a child. */
#include "case.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static uint64_t sum;
static volatile sig_atomic_t signals;

CASE_WORK uint64_t case_work(uint64_t value) { return spin(value, 3000); }

static void on_signal(int number, siginfo_t *info, void *context) { signals++; }

static void *adds(void *seed) {
    for (int i = 0; i < 25; i++) {
        uint64_t *result = malloc(sizeof *result);
        *result = case_work((uintptr_t)seed + i);
        CHECK(pthread_mutex_lock(&mutex) == 0);
        sum += *result;
        CHECK(pthread_mutex_unlock(&mutex) == 0 && usleep(100) == 0);
        free(result);
    }
    return NULL;
}

int main(void) {
    pthread_t threads[] = {start_thread(adds, 100), start_thread(adds, 200)};
    adds(NULL);
    for (int i = 0; i < COUNT(threads); i++) join_thread(threads[i]);
    handle(SIGUSR1, on_signal, SA_ONSTACK);
    CHECK(raise(SIGUSR1) == 0 && signals == 1);
    pid_t child = fork();
    if (child == 0) _exit(case_work(1) != 0);
    printf("child %d, %.2f\n", wait_child(child), 0.5);
    return done(sum);
}
