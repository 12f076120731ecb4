#include "core/signal_stack.h"

#include <string.h>

#include "core/process.h"
#include "core/real.h"
#include "core/relay.h"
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

WRAPS(sigaltstack);

EXPORT int sigaltstack(const stack_t *wanted, stack_t *previous) {
    struct signal_stack *stack = current_thread ? &current_thread->signal_stack : NULL;
    if (!stack || !process_is_measured()) return REAL(sigaltstack)(wanted, previous);

    uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    bool in_handler = stack->installed && here - (uintptr_t)stack->programs.ss_sp < stack->programs.ss_size;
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

/* The handlers that asked for SA_ONSTACK. The kernel has relay_signal in their place. */
static struct relayed_action {
    sighandler_t handler;
    signal_mask mask;
    int flags;
} relayed[NSIG];

static signal_mask mask_of(const sigset_t *set) {
    signal_mask mask;
    memcpy(&mask, set, sizeof mask);
    return mask;
}

/* How far the frame has to move to lie where the kernel would have put it. */
static intptr_t distance_to_programs_stack(uintptr_t frame_start, const ucontext_t *context) {
    const struct signal_stack *stack = current_thread ? &current_thread->signal_stack : NULL;
    if (!stack || !stack->installed || !stack->programs.ss_size) return 0;
    uintptr_t own = (uintptr_t)stack->memory, programs = (uintptr_t)stack->programs.ss_sp;
    struct registers interrupted;
    machine_registers(context, &interrupted);
    uintptr_t sp = interrupted.value[REGISTER_SP];
    if (frame_start - own >= SIGNAL_STACK_BYTES || sp - own < SIGNAL_STACK_BYTES) return 0;

    bool nested = sp - programs < stack->programs.ss_size;
    uintptr_t top = nested ? sp - RED_ZONE_BYTES : programs + stack->programs.ss_size;
    uintptr_t distance = (top - (own + SIGNAL_STACK_BYTES)) & -(uintptr_t)RELAY_FRAME_ALIGNMENT;
    return frame_start + distance >= programs ? (intptr_t)distance : 0;
}

intptr_t relay_prepare(struct relay *relay) {
    const struct relayed_action *action = &relayed[relay->number];
    relay->handler = LOAD(action->handler);
    if (!relay_came_from_kernel(relay)) {
        relay->mask = signals_change(SIG_BLOCK, 0);
        return 0;
    }
    relay->mask = mask_of(&relay->context->uc_sigmask) | action->mask;
    if (!(action->flags & SA_NODEFER)) relay->mask |= signal_bit((int)relay->number);
    intptr_t distance = distance_to_programs_stack((uintptr_t)relay, relay->context);
    if (distance) relay_move(relay, current_thread->signal_stack.memory + SIGNAL_STACK_BYTES, distance);
    return distance;
}

WRAPS(sigaction);

EXPORT int sigaction(int number, const struct sigaction *wanted, struct sigaction *previous) {
    if (number <= 0 || number >= NSIG) return REAL(sigaction)(number, wanted, previous);
    struct relayed_action before = relayed[number];
    struct sigaction substitute;
    if (wanted && wanted->sa_flags & SA_ONSTACK && (uintptr_t)wanted->sa_handler > (uintptr_t)SIG_IGN &&
        wanted->sa_sigaction != relay_signal && process_is_measured()) {
        relayed[number] = (struct relayed_action){wanted->sa_handler, mask_of(&wanted->sa_mask), wanted->sa_flags};
        substitute = *wanted;
        substitute.sa_sigaction = relay_signal;
        substitute.sa_flags |= SA_SIGINFO;
        memset(&substitute.sa_mask, 0xff, sizeof substitute.sa_mask);
        wanted = &substitute;
    }
    int result = REAL(sigaction)(number, wanted, previous);
    if (result == 0 && previous && previous->sa_sigaction == relay_signal) {
        previous->sa_handler = before.handler;
        previous->sa_flags = (previous->sa_flags & ~SA_SIGINFO) | (before.flags & SA_SIGINFO);
        memcpy(&previous->sa_mask, &before.mask, sizeof before.mask);
    }
    return result;
}

/* These never ask for a signal stack, but they return the handler that they replace. */
#define RETURNS_HANDLER(function, symbol)                                                                              \
    EXPORT sighandler_t function(int number, sighandler_t handler) __asm__(#symbol);                                   \
    WRAPS(symbol);                                                                                                     \
    sighandler_t function(int number, sighandler_t handler) {                                                          \
        sighandler_t previous = ((__typeof__(function) *)real_address(&real_##symbol))(number, handler);               \
        return (void *)previous == (void *)relay_signal ? relayed[number].handler : previous;                          \
    }

RETURNS_HANDLER(wrap_signal, signal)
RETURNS_HANDLER(wrap_bsd_signal, bsd_signal)
RETURNS_HANDLER(wrap_sysv_signal, sysv_signal)
RETURNS_HANDLER(wrap_strict_signal, __sysv_signal)
RETURNS_HANDLER(wrap_sigset, sigset)
