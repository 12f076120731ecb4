/* Does one thing many times, and prints one figure.
 *   crowd idle N        kilobytes resident with N waiting threads
 *   crowd threads N     seconds to run N short threads in turn
 *   crowd processes N   seconds to fork, exec and await `true` N times
 *   crowd writes N      seconds to write a byte to /dev/null N times
 *   crowd locks N       seconds to take and release a free mutex N times
 *   crowd work SECONDS  kilobytes resident after working that long */
#include "work.h"

#include <fcntl.h>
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

static void run_thread(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, brief, NULL);
    pthread_join(thread, NULL);
}

static void run_process(void) {
    if (fork() == 0) {
        execl("/bin/true", "true", NULL);
        _exit(1);
    }
    wait(NULL);
}

static void write_byte(void) {
    static int sink;
    if (!sink) sink = open("/dev/null", O_WRONLY);
    if (write(sink, "", 1) != 1) exit(1);
}

static void take_lock(void) {
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&mutex);
    pthread_mutex_unlock(&mutex);
}

static void print_seconds(void (*action)(void), int count) {
    run_thread(); /* glibc's locks are cheaper until there has been one */
    double began = seconds_on(CLOCK_MONOTONIC);
    for (int i = 0; i < count; i++) action();
    printf("%f\n", seconds_on(CLOCK_MONOTONIC) - began);
}

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    int count = atoi(argv[2]);
    if (strcmp(argv[1], "threads") == 0) print_seconds(run_thread, count);
    if (strcmp(argv[1], "processes") == 0) print_seconds(run_process, count);
    if (strcmp(argv[1], "writes") == 0) print_seconds(write_byte, count);
    if (strcmp(argv[1], "locks") == 0) print_seconds(take_lock, count);
    if (strcmp(argv[1], "idle") == 0) {
        pthread_t thread;
        pthread_barrier_init(&all_started, NULL, (unsigned)count + 1);
        for (int i = 0; i < count; i++) pthread_create(&thread, NULL, idle, NULL);
        pthread_barrier_wait(&all_started);
        print_resident();
    }
    if (strcmp(argv[1], "work") == 0) {
        burn(count);
        print_resident();
    }
}
