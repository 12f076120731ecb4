/* Keeps data in all vector registers, the flags, the rounding mode and the red zone while it spins. For x86-64.
 * A profiler must give all of them back, after its own signal and after one that it relays. */
/* Flags: -lm */
#include "case.h"
#include <fenv.h>
#include <poll.h>
#include <sys/time.h>

struct state {
    unsigned char vectors[16][32], red_zone[128];
    uint64_t flags;
};

#define EACH(instruction) ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n" instruction "\n.endr\n"

/* Loads `in`, sets the carry and direction flags, spins, and stores to `out`. */
void case_work(const struct state *in, struct state *out, long has_avx, long rounds);
// clang-format off
__asm__(".text; .globl case_work; .type case_work, @function; case_work: .cfi_startproc\n"
        EACH("mov 512+8*\\n(%rdi), %rax; mov %rax, -128+8*\\n(%rsp)")
        EACH("movdqu 32*\\n(%rdi), %xmm\\n")
        "test %rdx, %rdx; jz 1f\n"
        EACH("vmovdqu 32*\\n(%rdi), %ymm\\n")
        "1: stc; std\n"
        "2: dec %rcx; jnz 2b\n"
        EACH("mov -128+8*\\n(%rsp), %rax; mov %rax, 512+8*\\n(%rsi)")
        "pushf; .cfi_adjust_cfa_offset 8; popq 640(%rsi); .cfi_adjust_cfa_offset -8; cld\n"
        EACH("movdqu %xmm\\n, 32*\\n(%rsi)")
        "test %rdx, %rdx; jz 3f\n"
        EACH("vmovdqu %ymm\\n, 32*\\n(%rsi)")
        "vzeroupper\n"
        "3: ret; .cfi_endproc; .size case_work, . - case_work");
// clang-format on

static void on_alarm(int number, siginfo_t *info, void *context) {
    static volatile double third = 1;
    third /= 3;
}

int main(void) {
    enum { CARRY_AND_DIRECTION = 0x401 };
    struct state in;
    for (size_t i = 0; i < sizeof in; i++) ((unsigned char *)&in)[i] = (unsigned char)(i * 7 + i / 256);
    int has_avx = __builtin_cpu_supports("avx");
    handle(SIGALRM, on_alarm, SA_ONSTACK | SA_RESTART);
    CHECK(setitimer(ITIMER_REAL, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL) == 0);
    CHECK(fesetround(FE_UPWARD) == 0 && feclearexcept(FE_ALL_EXCEPT) == 0);
    for (int round = 0; round < 100; round++) {
        struct state out = {0};
        if (round == 50) use_signal_stack(1 << 16);
        case_work(&in, &out, has_avx, 4000000);
        poll(NULL, 0, 0);
        for (int i = 0; i < 16; i++) CHECK(memcmp(in.vectors[i], out.vectors[i], has_avx ? 32 : 16) == 0);
        CHECK(memcmp(in.red_zone, out.red_zone, sizeof in.red_zone) == 0);
        CHECK((out.flags & CARRY_AND_DIRECTION) == CARRY_AND_DIRECTION);
        CHECK(fegetround() == FE_UPWARD && fetestexcept(FE_ALL_EXCEPT) == 0);
    }
    return done(1);
}
