/* The heap across fork, exec, kill, pauses and time. The argument chooses the scene. */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define SITE __attribute__((noinline)) static void

void hpcscope_measurement_start(void) __attribute__((weak));
void hpcscope_measurement_stop(void) __attribute__((weak));

static void *volatile held;
static volatile int stop;

SITE first(size_t bytes) { held = malloc(bytes); }
SITE second(size_t bytes) { held = calloc(bytes, 1); }

static void *churn(void *unused) {
    for (int i = 0; i < 100000 || !stop; i++) {
        void *volatile block = malloc(64);
        free(block);
    }
    return unused;
}

static void forks(void) {
    pthread_t threads[2];
    for (int i = 0; i < 2; i++) pthread_create(&threads[i], NULL, churn, NULL);
    first(1000);
    first(500);
    for (int i = 0; i < 5; i++) {
        if (fork() == 0) {
            free(held);
            second(70);
            _exit(0);
        }
        wait(NULL);
    }
    stop = 1;
    for (int i = 0; i < 2; i++) pthread_join(threads[i], NULL);
}

static void *slots[4096];

/* Most blocks are freed by another thread than the one that allocated them. */
static void *swaps(void *unused) {
    for (unsigned i = 0, state = 1; i < 200000; i++) {
        state = state * 1664525 + 1013904223;
        free(__atomic_exchange_n(&slots[state >> 20], malloc(48), __ATOMIC_ACQ_REL));
    }
    return unused;
}

static void shares(void) {
    pthread_t threads[4];
    for (int i = 0; i < 4; i++) pthread_create(&threads[i], NULL, swaps, NULL);
    for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
}

static void pauses(void) {
    first(1000);
    void *measured = held;
    hpcscope_measurement_stop();
    free(measured);
    second(20000);
    void *unmeasured = held;
    second(30000);
    hpcscope_measurement_start();
    free(unmeasured);
    first(7);
}

/* Steps up and down, with a peak that lasts for no time among many small calls. */
static void steps(void) {
    void *blocks[4];
    stop = 1;
    for (int i = 0; i < 4; i++) {
        first(1000000);
        blocks[i] = held;
        usleep(20000);
    }
    churn(NULL);
    second(9000000);
    free(held);
    churn(NULL);
    for (int i = 1; i < 4; i++) {
        usleep(20000);
        free(blocks[i]);
    }
}

SITE tiny(void) { free(held = malloc(8)); }
SITE small(void) { free(held = calloc(10, 10)); }
SITE middling(void) { free(held = malloc(4096)); }
SITE large(void) { free(held = malloc(12000)); }
SITE huge(void) { free(held = malloc(200000)); }

static void sizes(void) {
    for (int i = 0; i < 5000; i++) {
        for (int j = 0; j < 400; j++) tiny();
        for (int j = 0; j < 40; j++) small();
        middling(), large(), huge(), first(2000);
    }
}

int main(int count, char **arguments) {
    const char *scene = count > 1 ? arguments[1] : "";
    if (!strcmp(scene, "forks")) forks();
    if (!strcmp(scene, "shares")) shares();
    if (!strcmp(scene, "pauses")) pauses();
    if (!strcmp(scene, "steps")) steps();
    if (!strcmp(scene, "sizes")) sizes();
    if (!strcmp(scene, "killed")) {
        first(5000);
        second(80000);
        free(held);
        raise(SIGKILL);
    }
    if (!strcmp(scene, "execs")) {
        first(60000);
        execl("/nonexistent", "none", NULL);
        execl(arguments[0], arguments[0], "after", NULL);
    }
    if (!strcmp(scene, "after")) second(90);
    return 0;
}
