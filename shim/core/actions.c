/* The program's signal actions. It reads back what it set, even where the kernel has been given something else.
 * Everything here may run in a signal handler. */
#include <string.h>

#include "core/image.h"
#include "core/process.h"
#include "core/real.h"
#include "core/relay.h"
#include "core/sample.h"
#include "core/versions.h"

/* What the program set, where the kernel has something else: relay_signal, if it asked for SA_ONSTACK. */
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

/* Go asks the kernel directly for the signal stack, adopts ours, and has no room for handlers on its others. */
static bool is_go_handler(sighandler_t handler) {
    const struct module *module = module_at((uintptr_t)handler, &(bool){false});
    return module && image_is_from_go(module);
}

/* How far the frame has to move to lie where the kernel would have put it. */
static intptr_t distance_to_programs_stack(const struct signal_stack *stack, const struct relay *relay) {
    uintptr_t own = (uintptr_t)stack->memory, programs = (uintptr_t)stack->programs.ss_sp;
    uintptr_t frame_start = (uintptr_t)relay, sp = machine_stack_pointer(relay->context);
    size_t programs_bytes = stack->programs.ss_size;
    if (frame_start - own >= SIGNAL_STACK_BYTES || sp - own < SIGNAL_STACK_BYTES) return 0;
    if (!programs_bytes && is_go_handler(relay->handler)) return 0;

    bool stays_on_stack = !programs_bytes || sp - programs < programs_bytes;
    uintptr_t top = stays_on_stack ? sp - RED_ZONE_BYTES : programs + programs_bytes;
    uintptr_t distance = (top - (own + SIGNAL_STACK_BYTES)) & -(uintptr_t)RELAY_FRAME_ALIGNMENT;
    return !programs_bytes || frame_start + distance >= programs ? (intptr_t)distance : 0;
}

/* The context has the mask to go back to, which is not the one in force if the signal ended a call like sigsuspend. */
static signal_mask interrupted_mask(const struct signal_stack *stack, const ucontext_t *context) {
    enum { MOST_LIBC_FRAME_BYTES = 1024 };
    signal_mask mask = mask_of(&context->uc_sigmask);
    if (stack && stack->waiting_frame - machine_stack_pointer(context) < MOST_LIBC_FRAME_BYTES &&
        machine_call_result(context) == -EINTR)
        memory_copy(&mask, stack->waiting_mask, sizeof mask);
    return mask;
}

intptr_t relay_prepare(struct relay *relay) {
    const struct relayed_action *action = &relayed[relay->number];
    const struct signal_stack *stack = current_thread ? &current_thread->signal_stack : NULL;
    relay->handler = LOAD(action->handler);
    if (!relay_came_from_kernel(relay)) {
        relay->mask = signals_change(SIG_BLOCK, 0);
        return 0;
    }
    relay->mask = (interrupted_mask(stack, relay->context) | action->mask) & ~signal_bit(SAMPLE_SIGNAL);
    if (!(action->flags & SA_NODEFER)) relay->mask |= signal_bit((int)relay->number);
    intptr_t distance = stack && stack->installed ? distance_to_programs_stack(stack, relay) : 0;
    if (distance) relay_move(relay, stack->memory + SIGNAL_STACK_BYTES, distance);
    return distance;
}

#define WAITS_WITH_MASK(name, mask)                                                                                    \
    WRAPS(name);                                                                                                       \
    EXPORT int wrap_##name(long a, long b, long c, long d, long e, long f) __asm__(#name);                             \
    int wrap_##name(long a, long b, long c, long d, long e, long f) {                                                  \
        struct signal_stack unused, *stack = current_thread ? &current_thread->signal_stack : &unused;                 \
        stack->waiting_mask = (uintptr_t)(mask);                                                                       \
        stack->waiting_frame = (uintptr_t)__builtin_frame_address(0);                                                  \
        int result = ((__typeof__(wrap_##name) *)real_address(&real_##name))(a, b, c, d, e, f);                        \
        stack->waiting_frame = 0;                                                                                      \
        return result;                                                                                                 \
    }

WAITS_WITH_MASK(sigsuspend, a)
WAITS_WITH_MASK(ppoll, d)
WAITS_WITH_MASK(__ppoll_chk, d)
WAITS_WITH_MASK(epoll_pwait, e)
WAITS_WITH_MASK(pselect, f)

WRAPS(sigaction);

static bool is_stand_in(sighandler_t handler) {
    return (void *)handler == (void *)relay_signal || (void *)handler == (void *)sample_signal_spilled;
}

/* Changes an action into the one that the kernel is to have, and returns whether that differs. */
static bool substitute(struct sigaction *action) {
    if ((uintptr_t)action->sa_handler <= (uintptr_t)SIG_IGN || is_stand_in(action->sa_handler)) return false;
    signal_mask mask = mask_of(&action->sa_mask);
    if (action->sa_flags & SA_ONSTACK) {
        action->sa_sigaction = relay_signal;
        action->sa_flags |= SA_SIGINFO;
        memset(&action->sa_mask, 0xff, sizeof action->sa_mask);
        return true;
    }
    /* Only a mask that was filled by hand has our signal. A jump out of the handler would leave it blocked. */
    signal_mask without_ours = mask & ~signal_bit(SAMPLE_SIGNAL);
    memcpy(&action->sa_mask, &without_ours, sizeof without_ours);
    return without_ours != mask;
}

static void show_as_set(struct sigaction *action, const struct relayed_action *set) {
    signal_mask mask = mask_of(&action->sa_mask);
    /* With SA_RESETHAND, the kernel resets only the handler. */
    bool was_reset =
        action->sa_handler == SIG_DFL && action->sa_flags & SA_RESETHAND && mask & signal_bit(SAMPLE_SIGNAL);
    if (action->sa_sigaction == sample_signal_spilled) {
        *action = (struct sigaction){.sa_handler = SIG_DFL};
        return;
    }
    if (action->sa_sigaction == relay_signal || was_reset) {
        action->sa_flags = (action->sa_flags & ~SA_SIGINFO) | (set->flags & SA_SIGINFO);
        if (!was_reset) action->sa_handler = set->handler;
        mask = set->mask & ~(signal_bit(SIGKILL) | signal_bit(SIGSTOP));
    } else if (action->sa_handler == set->handler) {
        mask |= set->mask & signal_bit(SAMPLE_SIGNAL);
    }
    memcpy(&action->sa_mask, &mask, sizeof mask);
}

EXPORT int sigaction(int number, const struct sigaction *wanted, struct sigaction *previous) {
    if (number <= 0 || number >= NSIG) return REAL(sigaction)(number, wanted, previous);
    struct relayed_action before = relayed[number];
    struct sigaction changed = wanted ? *wanted : (struct sigaction){0};
    if (wanted && substitute(&changed) && process_is_measured()) {
        relayed[number] = (struct relayed_action){wanted->sa_handler, mask_of(&wanted->sa_mask), wanted->sa_flags};
        wanted = &changed;
    }
    int result = REAL(sigaction)(number, wanted, previous);
    if (result == 0 && previous) show_as_set(previous, &before);
    return result;
}

static sighandler_t handler_as_set(int number, sighandler_t handler) {
    if ((void *)handler == (void *)relay_signal) return relayed[number].handler;
    return is_stand_in(handler) ? SIG_DFL : handler;
}

/* These never ask for a signal stack, but they return the handler that they replace. */
#define RETURNS_HANDLER(name)                                                                                          \
    WRAPS(name);                                                                                                       \
    GLIBC_WRAPPER(sighandler_t, name, int number, sighandler_t handler) {                                              \
        return handler_as_set(number, ((__typeof__(wrap_##name) *)real_address(&real_##name))(number, handler));       \
    }

RETURNS_HANDLER(signal)
RETURNS_HANDLER(bsd_signal)
RETURNS_HANDLER(sysv_signal)
RETURNS_HANDLER(__sysv_signal)
RETURNS_HANDLER(sigset)
