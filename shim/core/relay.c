#include "core/relay.h"

#include <string.h>

#define MOVE(pointer, distance) ((pointer) = (__typeof__(pointer))((uintptr_t)(pointer) + (uintptr_t)(distance)))

#if defined(__x86_64__)

__asm__(".pushsection .text\n"
        ".globl relay_signal; .hidden relay_signal; .type relay_signal, @function\n"
        "relay_signal: .cfi_startproc\n"
        "    endbr64\n"
        "    sub $40, %rsp; .cfi_adjust_cfa_offset 40\n"
        "    movslq %edi, %rdi\n"
        "    mov %rdi, 16(%rsp); mov %rsi, 24(%rsp); mov %rdx, 32(%rsp)\n"
        "    mov %rsp, %rdi\n"
        "    call relay_prepare\n"
        "    add %rax, %rsp\n"
        /* rt_sigprocmask(SIG_SETMASK, &relay->mask, NULL, 8) */
        "    mov $14, %eax; mov $2, %edi; mov %rsp, %rsi; xor %edx, %edx; mov $8, %r10d; syscall\n"
        "    mov 8(%rsp), %r11; mov 16(%rsp), %rdi; mov 24(%rsp), %rsi; mov 32(%rsp), %rdx\n"
        "    add $40, %rsp; .cfi_adjust_cfa_offset -40\n"
        "    jmp *%r11\n"
        ".cfi_endproc; .size relay_signal, . - relay_signal\n"
        ".popsection");

bool relay_came_from_kernel(const struct relay *relay) {
    return (uintptr_t)relay->context == (uintptr_t)(relay + 1) + sizeof(void *);
}

static void mend_pointers(struct relay *relay, intptr_t distance) {
    if (relay->context->uc_mcontext.fpregs) MOVE(relay->context->uc_mcontext.fpregs, distance);
}

#else

__asm__(".pushsection .text\n"
        ".globl relay_signal; .hidden relay_signal; .type relay_signal, %function\n"
        "relay_signal: .cfi_startproc\n"
        "    hint 34\n" /* bti c */
        "    sub sp, sp, 64; .cfi_adjust_cfa_offset 64\n"
        "    sxtw x0, w0\n"
        "    stp x0, x1, [sp, 16]; stp x2, x29, [sp, 32]\n"
        "    str x30, [sp, 48]; .cfi_rel_offset x30, 48\n"
        "    mov x0, sp\n"
        "    bl relay_prepare\n"
        "    add sp, sp, x0\n"
        /* rt_sigprocmask(SIG_SETMASK, &relay->mask, NULL, 8) */
        "    mov x8, 135; mov x0, 2; mov x1, sp; mov x2, 0; mov x3, 8; svc 0\n"
        "    ldr x16, [sp, 8]; ldp x0, x1, [sp, 16]; ldp x2, x29, [sp, 32]\n"
        "    ldr x30, [sp, 48]; .cfi_restore x30\n"
        "    add sp, sp, 64; .cfi_adjust_cfa_offset -64\n"
        "    br x16\n"
        ".cfi_endproc; .size relay_signal, . - relay_signal\n"
        ".popsection");

bool relay_came_from_kernel(const struct relay *relay) { return (uintptr_t)relay->info == (uintptr_t)(relay + 1); }

/* The kernel's records of further registers. One kind points to more of them, such as large SVE vectors. */
struct context_record {
    uint32_t magic, size;
    uint64_t more;
};

static void mend_pointers(struct relay *relay, intptr_t distance) {
    enum { POINTS_TO_MORE = 0x45585401 };
    MOVE(relay->frame_record, distance);
    for (struct context_record *record = (void *)relay->context->uc_mcontext.__reserved; record->size;
         MOVE(record, record->size))
        if (record->magic == POINTS_TO_MORE) MOVE(record->more, distance);
}

#endif

void relay_move(struct relay *relay, const char *top, intptr_t distance) {
    struct relay *copy = relay;
    MOVE(copy, distance);
    memcpy(copy, relay, (size_t)(top - (const char *)relay));
    MOVE(copy->info, distance);
    MOVE(copy->context, distance);
    mend_pointers(copy, distance);
}
