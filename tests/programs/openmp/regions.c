/* OpenMP constructs, each run by naming it on the command line. */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../shim/work.h"

/* From omp.h, which only one of the compilers comes with. */
int omp_get_thread_num(void), omp_get_num_threads(void);
void omp_set_max_active_levels(int levels);

/* Follows a call that must not become a jump. */
#define STAY() __asm__ volatile("")

FRAME void worker_work(double seconds) { burn(seconds); }
FRAME void opener_work(double seconds) { burn(seconds); }
FRAME void inner_work(double seconds) { burn(seconds); }
FRAME void task_work(double seconds) { burn(seconds); }
FRAME void nap(double seconds) { usleep((useconds_t)(seconds * 1e6)); }

FRAME void solve(double seconds) {
#pragma omp parallel num_threads(2)
    {
        (omp_get_thread_num() ? worker_work : opener_work)(seconds);
        nap(0.001);
        STAY();
    }
}

FRAME void first_caller(void) { solve(0.03); }
FRAME void second_caller(void) { solve(0.06); }

/* The worker's stack is the same under both. */
FRAME void callers(void) {
    for (int i = 0; i < 3; i++) first_caller(), second_caller();
}

FRAME void inner_region(void) {
#pragma omp parallel num_threads(2)
    {
        inner_work(0.05);
        STAY();
    }
}

FRAME void nested(void) {
    omp_set_max_active_levels(2);
#pragma omp parallel num_threads(2)
    {
        inner_region();
        STAY();
    }
}

/* Nearly all of them run inside a barrier or a wait. */
FRAME void tasks(void) {
#pragma omp parallel num_threads(2)
    {
#pragma omp single
        {
            for (int i = 0; i < 4; i++) {
#pragma omp task
                task_work(0.02);
            }
#pragma omp taskwait
#pragma omp taskloop num_tasks(4)
            for (int i = 0; i < 4; i++) task_work(0.02);
        }
#pragma omp master
        for (int i = 0; i < 4; i++) {
#pragma omp task untied
            task_work(0.02);
        }
    }
}

static double now(void) { return seconds_on(CLOCK_MONOTONIC); }

FRAME double meet(void) {
    double start = now();
#pragma omp barrier
    return now() - start;
}

/* The opener waits at a barrier, and the worker at the end. Prints what the program's own clock makes of it. */
FRAME void imbalance(void) {
    double at_barrier[2] = {0}, at_end[2] = {0}, inside[2] = {0};
    for (int round = 0; round < 3; round++) {
        double began[2], arrived[2], start = now();
#pragma omp parallel num_threads(2)
        {
            int me = omp_get_thread_num();
            began[me] = me ? now() : start;
            if (me) nap(0.05);
            at_barrier[me] += meet();
            if (!me) nap(0.1);
            arrived[me] = now();
        }
        double end = now();
        for (int i = 0; i < 2; i++) at_end[i] += end - arrived[i], inside[i] += end - began[i];
        nap(0.1);
    }
    for (int i = 0; i < 2; i++) printf("%f %f %f\n", at_barrier[i], at_end[i], inside[i]);
}

/* Every form of region must pass its arguments on. */
FRAME void forms(void) {
    long sum = 0, in_tasks = 0;
    int copied = 0, is_wanted = getpid() < 0;
#pragma omp parallel for num_threads(2) schedule(dynamic, 3) reduction(+ : sum)
    for (int i = 5; i < 100; i += 2) sum += i;
    static long squares[64];
#pragma omp parallel for num_threads(2) schedule(guided, 2)
    for (long i = 3; i < 64; i += 3) squares[i] = i * i;
    for (int i = 0; i < 64; i++) sum += squares[i];
#pragma omp parallel sections num_threads(2)
    {
#pragma omp section
        squares[0] = 7;
#pragma omp section
        squares[1] = 11;
    }
#pragma omp parallel num_threads(2) reduction(task, + : in_tasks)
    {
#pragma omp task in_reduction(+ : in_tasks)
        in_tasks += 13;
    }
#pragma omp parallel num_threads(2) if (is_wanted)
    sum += omp_get_num_threads();
#pragma omp parallel num_threads(2) reduction(+ : sum) firstprivate(copied)
    {
#pragma omp single copyprivate(copied)
        copied = 17;
        sum += copied;
#pragma omp for schedule(dynamic)
        for (int i = 0; i < 1000; i++) {
#pragma omp cancel for
        }
    }
#pragma omp parallel num_threads(2)
    {
        if (omp_get_thread_num()) {
#pragma omp cancel parallel
        }
#pragma omp barrier
    }
#pragma omp teams num_teams(2)
#pragma omp parallel num_threads(1)
    squares[2] = 19;
    printf("%ld %ld %ld\n", sum, in_tasks, squares[0] + squares[1] + squares[2]);
}

/* One child leaves from inside the region, and the other comes out of it and opens its own. */
FRAME void forks(void) {
    pid_t child = 0;
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num() && !fork()) {
        inner_work(0.05);
        _exit(3);
    }
    int status = 0;
    wait(&status);
    printf("%d\n", WEXITSTATUS(status));
    fflush(stdout);
    if (!(child = fork())) {
#pragma omp parallel num_threads(1)
        {
            opener_work(0.05);
            STAY();
        }
        _exit(4);
    }
    waitpid(child, &status, 0);
    printf("%d\n", WEXITSTATUS(status));
}

FRAME void killed(void) {
#pragma omp parallel num_threads(2)
    {
        if (omp_get_thread_num()) {
            worker_work(0.2);
            raise(SIGKILL);
        }
        meet();
    }
}

/* Goes on as a new program, which numbers its regions afresh. */
FRAME void again(void) { fflush(stdout), execl("/proc/self/exe", "regions", "imbalance", NULL); }

FRAME void pauses(void) {
#pragma omp parallel num_threads(2)
    if (!omp_get_thread_num()) {
        nap(0.3);
        ((void (*)(void))dlsym(RTLD_DEFAULT, "hpcscope_measurement_start"))();
        double start = now();
        nap(0.05);
        printf("%f\n", now() - start);
    }
}

static void *open_regions(void *unused) {
    for (;;) {
#pragma omp parallel num_threads(2)
        meet();
        pthread_testcancel();
    }
    return unused;
}

FRAME void cancels(void) {
    for (int i = 0; i < 3; i++) {
        pthread_t thread;
        void *result = NULL;
        pthread_create(&thread, NULL, open_regions, NULL);
        nap(0.01);
        pthread_cancel(thread);
        pthread_join(thread, &result);
        printf("%d\n", result == PTHREAD_CANCELED);
    }
}

int main(int count, char **arguments) {
    for (int i = 1; i < count; i++) ((void (*)(void))dlsym(RTLD_DEFAULT, arguments[i]))();
    return 0;
}
