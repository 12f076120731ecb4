/* usage: rank [MILLISECONDS [THREADS]]. Uses that much CPU time in each thread. -DWITH_MPI adds MPI. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#ifdef WITH_MPI
#include <mpi.h>
#endif

enum { MOST_THREADS = 8 };

static long milliseconds;

__attribute__((noinline)) static void *work(void *unused) {
    struct timespec used = {0};
    while (used.tv_sec * 1000 + used.tv_nsec / 1000000 < milliseconds) {
        for (volatile int i = 0; i < 100000; i++) continue;
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    }
    return unused;
}

int main(int count, char **arguments) {
#ifdef WITH_MPI
    MPI_Init(&count, &arguments);
#endif
    milliseconds = count > 1 ? strtol(arguments[1], NULL, 10) : 0;
    long threads = count > 2 ? strtol(arguments[2], NULL, 10) : 1;
    pthread_t others[MOST_THREADS];
    if (threads > MOST_THREADS) return 1;
    for (long i = 1; i < threads; i++) pthread_create(&others[i], NULL, work, NULL);
    work(NULL);
    for (long i = 1; i < threads; i++) pthread_join(others[i], NULL);
    fputs("done\n", stdout); /* in one write, even where the launcher turns buffering off */
#ifdef WITH_MPI
    MPI_Finalize();
#endif
    return 0;
}
