/* Two threads, of which thread 1 is late by `planted`. */
#include <omp.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "work.h"

enum { ROUNDS = 4 };

static void barriers(void) {
    for (int round = 0; round < ROUNDS; round++) {
        bulk(30);
#pragma omp parallel num_threads(2)
        {
            int thread = omp_get_thread_num();
            if (thread == 1) planted(80);
            common(20);
            mark(thread);
        }
    }
}

static void tasks(void) {
#pragma omp parallel num_threads(2)
#pragma omp single
    for (int round = 0; round < ROUNDS; round++) {
        bulk(30);
#pragma omp task
        planted(80);
        common(30);
#pragma omp taskwait
    }
}

static void *child(void *is_late) {
    is_late ? planted(150) : common(50);
    return NULL;
}

static void joins(void) {
    for (int round = 0; round < ROUNDS / 2; round++) {
        pthread_t threads[2];
        bulk(50);
        for (int i = 0; i < 2; i++) pthread_create(&threads[i], NULL, child, i ? NULL : threads);
        for (int i = 0; i < 2; i++) pthread_join(threads[i], NULL);
    }
}

__attribute__((noinline)) static void doze(void) {
    usleep(300000);
    __asm__ volatile("");
}

int main(int count, char **arguments) {
    (void)count;
    if (!strcmp(arguments[1], "barriers")) barriers();
    if (!strcmp(arguments[1], "tasks")) tasks();
    if (!strcmp(arguments[1], "joins")) joins();
    if (!strcmp(arguments[1], "sleep")) common(50), doze(), common(50);
    save_marks(0);
    save_marks(1);
    return 0;
}
