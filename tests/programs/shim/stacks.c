/* Works in `leaf` at the end of the awkward kind of stack that the argument names. */
#include "work.h"

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <threads.h>
#include <ucontext.h>
#include <unistd.h>

static const double SECONDS = 0.25;
static volatile int sink;

FRAME void leaf(void) { burn(SECONDS); }

FRAME static void inner_handler(int number) {
    (void)number;
    leaf();
}

FRAME static void outer_handler(int number) {
    (void)number;
    raise(SIGUSR2);
}

FRAME static void raise_nested(int flags) {
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = outer_handler, .sa_flags = flags}, NULL);
    sigaction(SIGUSR2, &(struct sigaction){.sa_handler = inner_handler, .sa_flags = flags}, NULL);
    raise(SIGUSR1);
}

FRAME void signals(void) { raise_nested(0); }

FRAME void signal_stack(void) {
    sigaltstack(&(stack_t){.ss_sp = malloc(1 << 17), .ss_size = 1 << 17}, NULL);
    raise_nested(SA_ONSTACK);
}

FRAME void vdso(void) { FOR_SECONDS(SECONDS) for (int i = 0; i < 1000; i++) seconds_on(CLOCK_MONOTONIC); }

/* Much of this time is in the PLT; with LD_BIND_NOT, in the loader's resolver. */
FRAME void plt(void) {
    FOR_SECONDS(SECONDS) for (int i = 0; i < 10000; i++) sink = (int)pthread_self() + getpagesize();
}

FRAME static void aligned_and_variable(int length) {
    volatile char variable[length];
    _Alignas(64) volatile char aligned[64];
    variable[0] = aligned[0] = 1;
    leaf();
    sink = variable[0] + aligned[0];
}

FRAME void realigned(void) { aligned_and_variable(100 + sink); }

FRAME void huge_frame(void) {
    volatile char locals[5 << 20];
    locals[0] = 1;
    leaf();
    sink = locals[0];
}

FRAME __attribute__((noreturn)) static void never_returns(void) {
    leaf();
    exit(0);
}

/* The return address of its last call is already in the next function. */
FRAME void ends_in_call(void) { never_returns(); }

FRAME static void recurse(int depth) { depth ? recurse(depth - 1) : leaf(); }
FRAME void recursion(void) { recurse(1000); }

FRAME static void pong(int depth);
FRAME static void ping(int depth) { depth ? pong(depth - 1) : leaf(); }
FRAME static void pong(int depth) { ping(depth - 1); }
FRAME void deep(void) { ping(20000); }
FRAME void bottomless(void) { ping(220000); }

FRAME void coroutine(void) {
    static ucontext_t caller, fiber;
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = malloc(1 << 16), .ss_size = 1 << 16};
    fiber.uc_link = &caller;
    makecontext(&fiber, leaf, 0);
    swapcontext(&caller, &fiber);
}

FRAME static int c11_body(void *unused) {
    leaf();
    return unused != NULL;
}

FRAME void c11_thread(void) {
    thrd_t thread;
    thrd_create(&thread, c11_body, NULL);
    thrd_join(thread, NULL);
}

/* Leaves return addresses behind, where the next call's locals will be. */
FRAME static void litter(int depth) {
    if (depth) litter(depth - 1);
    sink = depth;
}

/* The same through pointers, so that nothing shows where those calls led. */
FRAME static void litter_blindly(long depth) {
    static void (*volatile again)(long) = litter_blindly;
    if (depth) again(depth - 1);
    sink = (int)depth;
}

void bare_outer(void (*callback)(void));
FRAME void no_tables(void) {
    litter(40);
    bare_outer(leaf);
}

/* As in many BLAS kernels: the tables say that the stack pointer never moves, but it does. */
void lying_kernel(long rounds);
#if defined(__x86_64__)
__asm__(".text; .type lying_kernel, @function; lying_kernel: .cfi_startproc\n"
        "push %rbx; push %rbp; mov %rsp, %rbx; sub $20000, %rsp; and $-4096, %rsp; movq $0, (%rsp)\n"
        "1: mov %rdi, %rbp; dec %rdi; jnz 1b\n"
        "mov %rbx, %rsp; pop %rbp; pop %rbx; ret; .cfi_endproc; .size lying_kernel, . - lying_kernel");
#else
__asm__(".text; .type lying_kernel, %function; lying_kernel: .cfi_startproc\n"
        "sub sp, sp, 176\n"
        "1: subs x0, x0, 1; b.ne 1b\n"
        "add sp, sp, 176; ret; .cfi_endproc; .size lying_kernel, . - lying_kernel");
#endif

FRAME void wrong_tables(void) {
    static void (*volatile steps[])(long) = {litter_blindly, lying_kernel};
    FOR_SECONDS(SECONDS) for (int i = 0; i < 2; i++) steps[i](i ? 1000000 : 500);
}

void bare_leaf(long rounds);
FRAME void through_plt(void) { FOR_SECONDS(SECONDS) bare_leaf(1000000); }

int main(int argc, char **argv) {
    void (*scenario)(void) = argc == 2 ? (void (*)(void))dlsym(RTLD_DEFAULT, argv[1]) : NULL;
    if (!scenario) return 2;
    scenario();
    return sink * 0;
}
