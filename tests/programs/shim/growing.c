/* growing SECONDS [THREADS]: keeps making new call paths and threads, so that its file is always growing. It writes the
 * CPU nanoseconds of its first thread's last finished piece of work to the start of its stdout, if that is a file. */
#include "work.h"

#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

static double seconds;

FRAME static void right(unsigned path);

FRAME static void left(unsigned path) {
    if (path > 1)
        (path % 2 ? left : right)(path / 2);
    else
        spin(20000);
}

FRAME static void right(unsigned path) { path % 4 == 1 ? right(path / 2) : left(path / 2); }

FRAME static void steady(void) { spin(20000); }

static void *nothing(void *unused) { return unused; }

static void *churn(void *unused) {
    for (pthread_t thread;; usleep(500))
        if (pthread_create(&thread, NULL, nothing, NULL) == 0) pthread_join(thread, NULL);
    return unused;
}

int main(int argc, char **argv) {
    if (argc < 2) return 2;
    seconds = atof(argv[1]);
    volatile uint64_t *progress = mmap(NULL, 8, PROT_WRITE, MAP_SHARED, STDOUT_FILENO, 0);
    pthread_t thread;
    if (argc > 2) pthread_create(&thread, NULL, churn, NULL);
    double began = thread_seconds();
    unsigned path = 1;
    FOR_SECONDS(seconds) {
        left((path = path * 1664525 + 1013904223) | 1U << 31);
        steady();
        if (progress != MAP_FAILED) *progress = (uint64_t)((thread_seconds() - began) * 1e9);
    }
    puts("done");
}
