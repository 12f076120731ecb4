#include "core/signal_stack.h"

#include <setjmp.h>

#include "core/process.h"
#include "core/real.h"
#include "core/thread.h"

#ifndef SS_AUTODISARM
#define SS_AUTODISARM (1U << 31)
#endif

static long make_current(const struct signal_stack *stack) {
    stack_t own = {.ss_sp = stack->memory, .ss_size = SIGNAL_STACK_BYTES};
    return SYS(sigaltstack, &own, NULL);
}

void signal_stack_install(struct signal_stack *stack) {
    if (stack->installed) return;
    SYS(sigaltstack, NULL, &stack->programs);
    /* A stack that disarms itself cannot be imitated, so that thread's samples share it. */
    stack->installed = !(stack->programs.ss_flags & SS_AUTODISARM) && make_current(stack) == 0;
}

bool signal_stack_remove(struct signal_stack *stack) {
    if (stack->installed && SYS(sigaltstack, &stack->programs, NULL) == 0) stack->installed = false;
    return !stack->installed;
}

static bool is_on_programs_stack(const struct signal_stack *stack) {
    uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    return stack->installed && here - (uintptr_t)stack->programs.ss_sp < stack->programs.ss_size;
}

WRAPS(siglongjmp);
WRAPS(__longjmp_chk);

/* The fortified longjmp aborts at a jump to a lower address, unless the kernel says that it leaves a signal stack. */
EXPORT void checked_longjmp(sigjmp_buf target, int value) __asm__("__longjmp_chk");
void checked_longjmp(sigjmp_buf target, int value) {
    bool leaves_handler = current_thread && is_on_programs_stack(&current_thread->signal_stack);
    ((__typeof__(siglongjmp) *)real_address(leaves_handler ? &real_siglongjmp : &real___longjmp_chk))(target, value);
}

WRAPS(sigaltstack);

EXPORT int sigaltstack(const stack_t *wanted, stack_t *previous) {
    struct signal_stack *stack = current_thread ? &current_thread->signal_stack : NULL;
    if (!stack || !process_is_measured()) return REAL(sigaltstack)(wanted, previous);

    bool in_handler = is_on_programs_stack(stack);
    signal_mask mask = signals_block_all();
    int result = 0;
    if (!in_handler && signal_stack_remove(stack)) {
        /* The kernel gives its own answers while the program's stack is back in place. */
        result = REAL(sigaltstack)(wanted, previous);
        signal_stack_install(stack);
    } else if (wanted) {
        errno = EPERM;
        result = -1;
    } else if (previous) {
        *previous = stack->programs;
        if (in_handler) previous->ss_flags = SS_ONSTACK;
    }
    signals_restore(mask);
    return result;
}

/* Calls function(argument) with the stack pointer at `top`. */
void call_at(void *argument, void (*function)(void *), char *top);
#if defined(__x86_64__)
__asm__(".pushsection .text; .type call_at, @function\n"
        "call_at: push %rbp; mov %rsp, %rbp; mov %rdx, %rsp; call *%rsi; leave; ret\n"
        ".size call_at, . - call_at; .popsection");
#else
__asm__(".pushsection .text; .type call_at, %function\n"
        "call_at: stp x29, x30, [sp, -16]!; mov x29, sp; mov sp, x2; blr x1; mov sp, x29; ldp x29, x30, [sp], 16; ret\n"
        ".size call_at, . - call_at; .popsection");
#endif

void signal_stack_run(struct signal_stack *stack, void (*function)(void *), void *argument) {
    /* If the stack is about to overflow, let that happen while the program can still catch it. */
    enum { NEEDED_BYTES = 256 };
    (void)*((const volatile char *)__builtin_frame_address(0) - NEEDED_BYTES);
    signal_mask mask = signals_block_all();
    if (!LOAD(stack->is_retired)) {
        if ((uintptr_t)__builtin_frame_address(0) - (uintptr_t)stack->memory < SIGNAL_STACK_BYTES)
            function(argument);
        else
            call_at(argument, function, stack->memory + SIGNAL_STACK_BYTES);
    }
    signals_restore(mask);
}
