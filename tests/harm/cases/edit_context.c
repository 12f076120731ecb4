/* Emulates an instruction by editing integer and vector registers, the program counter and the mask in a ucontext.
 * A profiler that relays handlers must have all of these edits take effect. */
#include "case.h"
#include <ucontext.h>

CASE_WORK uint64_t case_work(uint64_t value) { return spin(value, 50); }

/* The missing instruction copies an integer register to a vector register, and then adds one to it. */
static void on_illegal(int number, siginfo_t *info, void *raw) {
    ucontext_t *context = raw;
    CHECK(info->si_addr == (void *)PROGRAM_COUNTER(context) && case_work(1) != 0);
#ifdef __x86_64__
    memcpy(&context->uc_mcontext.fpregs->_xmm[3], &context->uc_mcontext.gregs[REG_RAX], 8);
    context->uc_mcontext.gregs[REG_RAX]++;
    PROGRAM_COUNTER(context) += 2;
#else
    /* Where there is an SVE record, qemu takes the vector registers from that one. */
    for (struct _aarch64_ctx *record = (void *)context->uc_mcontext.__reserved; record->size;
         record = (void *)((char *)record + record->size)) {
        struct sve_context *sve = (void *)record;
        if (record->magic == FPSIMD_MAGIC) ((struct fpsimd_context *)record)->vregs[3] = context->uc_mcontext.regs[9];
        if (record->magic == SVE_MAGIC && record->size > sizeof *sve)
            memcpy((char *)sve + SVE_SIG_ZREG_OFFSET(sve_vq_from_vl(sve->vl), 3), &context->uc_mcontext.regs[9], 8);
    }
    context->uc_mcontext.regs[9]++;
    PROGRAM_COUNTER(context) += 4;
#endif
    sigaddset(&context->uc_sigmask, SIGUSR2);
}

static void use_missing_instruction(uint64_t value) {
    uint64_t copy;
#ifdef __x86_64__
    uint64_t next = value;
    __asm__ volatile("pcmpeqd %%xmm3, %%xmm3; ud2; movq %%xmm3, %1" : "+a"(next), "=r"(copy) : : "xmm3");
#else
    register uint64_t next __asm__("x9") = value;
    __asm__ volatile("udf 0; fmov %1, d3" : "+r"(next), "=r"(copy) : : "v3");
#endif
    CHECK(next == value + 1 && copy == value);
}

int main(void) {
    static const int flags[] = {SA_ONSTACK, 0, SA_ONSTACK};
    uint64_t sum = 1;
    for (int phase = 0; phase < COUNT(flags); phase++) {
        if (phase == 1) use_signal_stack(1 << 16);
        handle(SIGILL, on_illegal, flags[phase]);
        for (int i = 0; i < 600; i++) {
            use_missing_instruction(sum = case_work(sum));
            CHECK(is_blocked(SIGUSR2));
            change_mask(SIG_UNBLOCK, SIGUSR2);
        }
    }
    return done(sum);
}
