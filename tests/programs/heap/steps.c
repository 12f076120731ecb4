/* Steps through wrapped calls an instruction at a time, and forks in the trap's handler at every STRIDEth of them. Each
 * child goes on from there. x86-64 only. Prints how many children there were. Argument: STRIDE. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define APART __attribute__((noipa, optimize("no-optimize-sibling-calls")))

enum { TRAP_FLAG = 0x100, SYSCALL = 0x050f, DEPTH = 12, ROUNDS = 3 };

static volatile sig_atomic_t is_child, is_stepping, children, failures;
static long stride, steps;
static char seen[1000003];
static void *volatile block;
static int descriptor;
static FILE *stream;

static void on_trap(int number, siginfo_t *info, void *context) {
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    /* A trap is fatal while it is blocked. */
    int will_block = *(unsigned short *)registers[REG_RIP] == SYSCALL && registers[REG_RAX] == SYS_rt_sigprocmask;
    /* Once for each instruction, since the clock starts again if reading it takes long. */
    char *was_seen = &seen[(unsigned long)registers[REG_RIP] % sizeof seen];
    if (!*was_seen && (*was_seen = 1) && steps++ % stride == 0) {
        int status;
        pid_t child = fork();
        is_child = !child;
        children++;
        if (child) failures += waitpid(child, &status, 0) != child || status;
    }
    if (is_child || will_block || !is_stepping) registers[REG_EFL] &= ~TRAP_FLAG;
}

static void on_start(int number, siginfo_t *info, void *context) {
    if (is_stepping && !is_child) ((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL] |= TRAP_FLAG;
}

/* Thousands of call paths, so that the profile outgrows its first table and its first chunk. */
APART static void right(int depth);
APART static void left(int depth) {
    if (depth) left(depth - 1), right(depth - 1);
    free(block = malloc(1));
}
APART static void right(int depth) {
    if (depth) left(depth - 1), right(depth - 1);
}

APART static void calls(void) {
    raise(SIGUSR1);
    block = malloc(100);
    raise(SIGUSR1);
    free(block);
    raise(SIGUSR1);
    fputc('x', stream);
    raise(SIGUSR1);
    failures += write(descriptor, "12345", 5) != 5;
}

APART static void in_child(void) {
    block = malloc(7);
    _exit(write(descriptor, "123", 3) != 3);
}

int main(int count, char **arguments) {
    stride = atol(arguments[1]);
    struct sigaction trap = {.sa_sigaction = on_trap, .sa_flags = SA_SIGINFO};
    sigaddset(&trap.sa_mask, SIGUSR1);
    sigaction(SIGTRAP, &trap, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_sigaction = on_start, .sa_flags = SA_SIGINFO}, NULL);
    descriptor = open("/dev/null", O_WRONLY);
    stream = fopen("/dev/null", "w");
    left(DEPTH);
    for (volatile int round = 1; round <= ROUNDS; round++) {
        is_stepping = round == ROUNDS;
        calls();
    }
    is_stepping = 0;
    if (is_child) in_child();
    printf("%d\n", children);
    return failures != 0;
}
