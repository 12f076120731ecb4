/* Makes many threads or processes, and prints one figure.
 *   crowd idle N        kilobytes resident with N waiting threads
 *   crowd threads N     seconds to run N short threads in turn
 *   crowd processes N   seconds to fork, exec and await `true` N times
 *   crowd work SECONDS  kilobytes resident after working that long */
#include "work.h"

#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

static pthread_barrier_t all_started;

static void print_resident(void) {
    char line[256];
    FILE *status = fopen("/proc/self/smaps_rollup", "r");
    while (status && fgets(line, sizeof line, status))
        if (strncmp(line, "Rss:", 4) == 0) printf("%ld\n", atol(line + 4));
}

static void *idle(void *unused) {
    pthread_barrier_wait(&all_started);
    pause();
    return unused;
}

static void *brief(void *unused) { return unused; }

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    int count = atoi(argv[2]);
    pthread_t thread;
    double began = seconds_on(CLOCK_MONOTONIC);
    if (strcmp(argv[1], "idle") == 0) {
        pthread_barrier_init(&all_started, NULL, (unsigned)count + 1);
        for (int i = 0; i < count; i++) pthread_create(&thread, NULL, idle, NULL);
        pthread_barrier_wait(&all_started);
        print_resident();
    } else if (strcmp(argv[1], "work") == 0) {
        burn(count);
        print_resident();
    } else {
        for (int i = 0; i < count; i++) {
            if (strcmp(argv[1], "threads") == 0) {
                pthread_create(&thread, NULL, brief, NULL);
                pthread_join(thread, NULL);
            } else if (fork() == 0) {
                execl("/bin/true", "true", NULL);
                _exit(1);
            } else {
                wait(NULL);
            }
        }
        printf("%f\n", seconds_on(CLOCK_MONOTONIC) - began);
    }
}
