/* Makes children that skip fork's handlers, by clone, the raw system call, _Fork and vfork; they do I/O and sleep.
 * Each has a copy or a share of a profiler's state, and must not damage the parent's measurement with it. */
#include "case.h"
#include <dlfcn.h>
#include <sched.h>
#include <sys/syscall.h>

enum { STACK_BYTES = 1 << 18 };
static int channel[2];

CASE_WORK uint64_t case_work(uint64_t value) { return spin(value, 10000); }

static int child(void *unused) {
    usleep(1000);
    _exit(write(channel[1], "x", 1) == 1 ? 5 : 1);
}

static pid_t start_child(int kind, char *stack_top) {
    pid_t (*bare_fork)(void) = (pid_t(*)(void))dlsym(RTLD_DEFAULT, "_Fork"); /* from glibc 2.34 */
    pid_t pid;
    switch (kind) {
    case 0: return clone(child, stack_top, SIGCHLD, NULL);
    case 1: return clone(child, stack_top, CLONE_VM | CLONE_VFORK | SIGCHLD, NULL);
    case 2: return clone(child, stack_top, CLONE_VM | CLONE_FILES | SIGCHLD, NULL);
    case 3: pid = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0); break;
    case 4: pid = bare_fork ? bare_fork() : fork(); break;
    default: pid = vfork();
    }
    return pid ? pid : child(NULL);
}

int main(void) {
    char *stack_top = guarded_stack(STACK_BYTES) + STACK_BYTES, byte;
    uint64_t sum = 1;
    CHECK(pipe(channel) == 0);
    for (int round = 0; round < 18; round++) {
        pid_t pid = start_child(round % 6, stack_top);
        CHECK(read(channel[0], &byte, 1) == 1 && wait_child(pid) == 5);
        sum = case_work(sum);
    }
    return done(sum);
}
