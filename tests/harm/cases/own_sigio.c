/* Takes SIGIO from a pipe, and then has a child die of it.
 * A profiler whose perf events use that signal must neither swallow the program's nor add to them. */
#include "case.h"

static volatile int arrivals;

CASE_WORK uint64_t case_work(uint64_t value) { return spin(value, 8000); }

static void on_input(int number) { arrivals++; }

static void notify_by_signal(int ends[2]) {
    CHECK(pipe(ends) == 0 && fcntl(ends[0], F_SETOWN, getpid()) == 0 && fcntl(ends[0], F_SETFL, O_ASYNC) == 0);
}

int main(int count, char **arguments) {
    int ends[2];
    uint64_t sum = 1;
    notify_by_signal(ends);
    if (count > 1) return write(ends[1], "x", 1) != 1;

    CHECK(signal(SIGIO, on_input) == SIG_DFL);
    for (int round = 0; round < 20; round++) {
        sum = case_work(sum);
        CHECK(write(ends[1], "x", 1) == 1 && read(ends[0], &(char){0}, 1) == 1 && arrivals == round + 1);
    }
    CHECK(signal(SIGIO, SIG_IGN) == on_input);
    pid_t child = fork();
    if (child == 0) {
        signal(SIGIO, SIG_DFL);
        _exit(execl(arguments[0], arguments[0], "child", NULL));
    }
    printf("child %d\n", wait_child(child));
    return done(sum);
}
