/* Threads whose requests get each other's handles, on one rank. Each has its own function, size and communicator. */
#include <pthread.h>

#include "expect.h"

enum { THREADS = 4, ROUNDS = 3000 };

static MPI_Comm own[THREADS];
static MPI_Request handed_over[THREADS];

#define WORKER(number)                                                                                                 \
    __attribute__((noipa)) static void *worker_##number(void *unused) {                                                \
        MPI_Request receive, send;                                                                                     \
        MPI_Comm copy;                                                                                                 \
        int *buffer = in + 100 * number;                                                                               \
        for (int round = 0; round < ROUNDS; round++) {                                                                 \
            int count = 1 + number + 4 * (round % 5);                                                                  \
            if (round % 100 == 0) CALL(Comm_dup, own[number], &copy);                                                  \
            MOVE(RECEIVED, 4 * count, Irecv, buffer, 99, MPI_INT, 0, number, copy, &receive);                          \
            MOVE(SENT, 4 * count, Isend, out, count, MPI_INT, 0, number, copy, &send);                                 \
            WAIT(receive), WAIT(send);                                                                                 \
            if (round % 100 == 99) CALL(Comm_free, &copy);                                                             \
        }                                                                                                              \
        MOVE(RECEIVED, 4, Irecv, buffer, 1, MPI_INT, 0, number, WORLD, &handed_over[number]);                          \
        return NULL;                                                                                                   \
    }

WORKER(0)
WORKER(1)
WORKER(2)
WORKER(3)

int main(void) {
    void *(*workers[])(void *) = {worker_0, worker_1, worker_2, worker_3};
    pthread_t threads[THREADS];
    begin(MPI_THREAD_MULTIPLE);
    for (int i = 0; i < THREADS; i++) CALL(Comm_dup, WORLD, &own[i]);
    for (int i = 0; i < THREADS; i++) pthread_create(&threads[i], NULL, workers[i], NULL);
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    for (int i = 0; i < THREADS; i++) MOVE(SENT, 4, Send, out, 1, MPI_INT, 0, i, WORLD);
    CALL(Waitall, THREADS, handed_over, MPI_STATUSES_IGNORE);
    MPI_Finalize();
    return 0;
}
