#include "calls/spawn.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "core/sys.h"
#include "core/text.h"

#ifndef SYS_close_range
#define SYS_close_range 436
#endif

enum { STACK_BYTES = 16384, ENVIRONMENT_BYTES = 65536 };

/* What an interpreter from a cluster's modules needs to start, and what leads to debug files. */
static const char *const passed_on[] = {"LD_LIBRARY_PATH=", "HOME=", "PYTHONHOME=", "HPCSCOPE_DEBUG_PATH="};
static const char *variables[COUNT(passed_on) + 2] = {"OPENBLAS_NUM_THREADS=1"};

void spawn_configure(char **environment) {
    struct text copies = {sys_allocate(ENVIRONMENT_BYTES), ENVIRONMENT_BYTES, 0};
    size_t count = 1;
    for (char **entry = environment; copies.data && *entry && count <= COUNT(passed_on); entry++) {
        for (size_t index = 0; index < COUNT(passed_on); index++) {
            if (!text_after(*entry, passed_on[index], strlen(passed_on[index]))) continue;
            variables[count++] = copies.data + copies.length;
            text_add_bytes(&copies, *entry, strlen(*entry) + 1);
        }
    }
}

struct launch {
    const char *const *command;
    const char *errors;
    int most_seconds;
    char *stacks;
};

/* Like glibc's clone, which sanitizers replace. The child ends when the function returns. */
long clone_calling(unsigned long flags, char *stack_top, void (*function)(struct launch *), struct launch *launch);
#if defined(__x86_64__)
__asm__(".pushsection .text; .type clone_calling, @function\n"
        "clone_calling: mov %rdx, %r8; mov %rcx, %r9; mov $56, %eax; syscall; test %rax, %rax; jz 1f; ret\n"
        "1: mov %r9, %rdi; call *%r8; xor %edi, %edi; mov $60, %eax; syscall\n"
        ".size clone_calling, . - clone_calling; .popsection");
#else
__asm__(".pushsection .text; .type clone_calling, %function\n"
        "clone_calling: mov x8, 220; svc 0; cbz x0, 1f; ret\n"
        "1: mov x0, x3; blr x2; mov x0, 0; mov x8, 93; svc 0\n"
        ".size clone_calling, . - clone_calling; .popsection");
#endif

static void become_command(struct launch *launch) {
    enum { MOST_DESCRIPTORS = 4096 };
    if (SYS(close_range, 0, ~0U, 0) != 0)
        for (int descriptor = 0; descriptor < MOST_DESCRIPTORS; descriptor++) SYS(close, descriptor);
    for (int descriptor = 0; descriptor < 2; descriptor++) SYS(openat, AT_FDCWD, "/dev/null", O_RDWR);
    SYS(openat, AT_FDCWD, launch->errors, O_WRONLY | O_CREAT | O_APPEND, 0666);
    /* Only the timer's signal gets through, so that one for the program's process group leaves no verdicts undone. */
    static const uint64_t default_action[4];
    SYS(rt_sigaction, SIGALRM, default_action, NULL, sizeof(signal_mask));
    SYS(setitimer, ITIMER_REAL, &(struct itimerval){.it_value.tv_sec = launch->most_seconds}, NULL);
    signals_change(SIG_UNBLOCK, signal_bit(SIGALRM));
    SYS(execve, launch->command[0], launch->command, variables);
}

static void run_child(char *stack, void (*function)(struct launch *), struct launch *launch) {
    long child = clone_calling(CLONE_VM | CLONE_VFORK, stack + STACK_BYTES, function, launch);
    while (child > 0 && SYS(wait4, child, NULL, __WALL, NULL) == -EINTR) continue;
}

/* A child that has called exec sends SIGCHLD whatever it was cloned with, so this one stands in between. */
static void go_between(struct launch *launch) { run_child(launch->stacks + STACK_BYTES, become_command, launch); }

void spawn_and_wait(const char *const *command, const char *errors, int most_seconds) {
    struct launch launch = {command, errors, most_seconds, sys_allocate((size_t)2 * STACK_BYTES)};
    if (!launch.stacks) return;
    run_child(launch.stacks, go_between, &launch);
    SYS(munmap, launch.stacks, 2 * STACK_BYTES);
}
