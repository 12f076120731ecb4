// usage: planted MODE WORKERS. Built with -DWITH_MPI, with -fopenmp, with both, or else for pthreads.
// Work is a count of additions, about a nanosecond each; with SLEEP in the environment, it is sleep.
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#ifdef WITH_MPI
#include <mpi.h>
#endif

#define APART __attribute__((noipa))

enum { STEPS = 2 };
static const double PARALLEL = 0.2, SERIAL = 0.1;
static const char *mode;
static int rank, ranks = 1, threads;
static volatile double sink;

static int is(const char *word) { return strstr(mode, word) != NULL; }

APART static void spend(double seconds) {
    if (getenv("SLEEP")) {
        nanosleep(&(struct timespec){0, seconds * 1e9}, NULL);
        return;
    }
    double sum = 0;
    for (long i = 0; i < seconds * 1e9; i++) sum += 0.5;
    sink = sum;
}

APART static void serial_part(void) {
    spend(SERIAL);
    sink++;
}

APART static void uneven_part(int worker) {
    int size = ranks * threads;
    spend(size == 1 ? PARALLEL : worker ? 0.15 * PARALLEL / (size - 1) : 0.85 * PARALLEL);
    sink++;
}

APART static void growing_part(void) {
    spend(SERIAL * ranks);
    sink++;
}

APART static void even_part(void) {
    spend(is("growing") ? PARALLEL : PARALLEL / ranks / threads);
    sink++;
}

APART static void share(int thread) {
    even_part();
    if (is("uneven")) uneven_part(rank * threads + thread);
    sink++;
}

APART static void prepare(void) {
    if (is("replicated") || (is("serial") && rank == 0)) serial_part();
    if (is("growing")) growing_part();
    sink++;
}

#if defined(WITH_MPI) || defined(_OPENMP)
static void solve(void) {
    for (int step = 0; step < STEPS; step++) {
        prepare();
#ifdef WITH_MPI
        MPI_Barrier(MPI_COMM_WORLD);
#endif
#pragma omp parallel for num_threads(threads)
        for (int thread = 0; thread < threads; thread++) share(thread);
#ifdef WITH_MPI
        MPI_Barrier(MPI_COMM_WORLD);
#endif
    }
}
#else
static pthread_barrier_t barrier;
static atomic_int arrivals;

APART static void meet(int meeting) {
    if (!is("spin"))
        pthread_barrier_wait(&barrier);
    else
        for (arrivals++; arrivals < meeting * threads;) {
        }
    sink++;
}

APART static void *stay(void *thread) {
    for (int step = 0; step < STEPS; step++) {
        if (!thread) prepare();
        meet(2 * step + 1);
        share((long)thread);
        meet(2 * step + 2);
    }
    return NULL;
}

APART static void *once(void *thread) {
    share((long)thread);
    return NULL;
}

// With "managed", the main thread starts new threads for each step and only waits for them.
static void solve(void) {
    pthread_t started[64];
    int first = !is("managed");
    pthread_barrier_init(&barrier, NULL, threads);
    for (int step = 0; step < (first ? 1 : STEPS); step++) {
        if (!first) prepare();
        for (long thread = first; thread < threads; thread++)
            pthread_create(&started[thread], NULL, first ? stay : once, (void *)thread);
        if (first) stay(NULL);
        for (int thread = first; thread < threads; thread++) pthread_join(started[thread], NULL);
    }
}
#endif

int main(int count, char **arguments) {
    mode = arguments[1];
    threads = atoi(arguments[2]);
#ifdef WITH_MPI
    int level;
    MPI_Init_thread(&count, &arguments, MPI_THREAD_FUNNELED, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
#endif
    solve();
#ifdef WITH_MPI
    MPI_Finalize();
#endif
    return count != 3;
}
