/* What the unwinder needs to know about a processor: x86_64.c and aarch64.c each supply it.
 * All but machine_coroutine_return may run in a signal handler. */
#pragma once

#include <ucontext.h>

#include "core/sys.h"

/* DWARF's numbers. */
#if defined(__x86_64__)
enum { REGISTER_FP = 6, REGISTER_SP = 7, REGISTER_RETURN = 16, REGISTER_COUNT = 17 };
enum { REGISTERS_KEPT_BY_CALLS = 0xf048 };
enum { CALLS_PUSH_RETURN = true, RED_ZONE_BYTES = 128 };
static inline uintptr_t machine_strip_return(uintptr_t address) { return address; }
static inline uintptr_t machine_stack_pointer(const ucontext_t *context) {
    return (uintptr_t)context->uc_mcontext.gregs[REG_RSP];
}
static inline uintptr_t machine_program_counter(const ucontext_t *context) {
    return (uintptr_t)context->uc_mcontext.gregs[REG_RIP];
}
static inline long machine_call_result(const ucontext_t *context) { return context->uc_mcontext.gregs[REG_RAX]; }
#else
enum { REGISTER_FP = 29, REGISTER_RETURN = 30, REGISTER_SP = 31, REGISTER_COUNT = 32 };
enum { REGISTERS_KEPT_BY_CALLS = 0x3ff80000 };
enum { CALLS_PUSH_RETURN = false, RED_ZONE_BYTES = 0 };
static inline uintptr_t machine_stack_pointer(const ucontext_t *context) { return context->uc_mcontext.sp; }
static inline uintptr_t machine_program_counter(const ucontext_t *context) { return context->uc_mcontext.pc; }
static inline long machine_call_result(const ucontext_t *context) { return (long)context->uc_mcontext.regs[0]; }
/* Removes the pointer-authentication code. The instruction, xpaclri, does nothing on processors without it. */
static inline uintptr_t machine_strip_return(uintptr_t address) {
    register uintptr_t link __asm__("x30") = address;
    __asm__("hint 7" : "+r"(link));
    return link;
}
#endif

struct registers {
    uintptr_t pc;     /* a run-time address */
    bool interrupted; /* whether pc is the next instruction to run, not a return address */
    uint64_t known;   /* a bit for each register whose value is known */
    uint64_t value[REGISTER_COUNT];
};

#define REGISTER_BIT(number) ((uint64_t)1 << (number))

/* The part of a ucontext_t that machine_registers reads. */
enum { CONTEXT_BYTES = offsetof(ucontext_t, uc_mcontext) + 280 };

void machine_registers(const ucontext_t *context, struct registers *registers);

/* The registers that the calling function shares with its callers, as if a signal had interrupted it here. */
static inline __attribute__((always_inline)) void machine_registers_here(struct registers *registers) {
#if defined(__x86_64__)
    __asm__ volatile("mov %%rbx, 24(%2); mov %%rbp, 48(%2); mov %%rsp, 56(%2); mov %%r12, 96(%2);"
                     "mov %%r13, 104(%2); mov %%r14, 112(%2); mov %%r15, 120(%2); lea -7(%%rip), %0"
                     : "=a"(registers->pc), "=m"(registers->value)
                     : "D"(registers->value)
                     : "memory");
    registers->known = REGISTERS_KEPT_BY_CALLS | REGISTER_BIT(REGISTER_SP);
#else
    __asm__ volatile("stp x19, x20, [%2, 152]; stp x21, x22, [%2, 168]; stp x23, x24, [%2, 184];"
                     "stp x25, x26, [%2, 200]; stp x27, x28, [%2, 216]; stp x29, x30, [%2, 232];"
                     "mov x16, sp; str x16, [%2, 248]; adr %0, ."
                     : "=r"(registers->pc), "=m"(registers->value)
                     : "r"(registers->value)
                     : "x16", "memory");
    registers->known = REGISTERS_KEPT_BY_CALLS | REGISTER_BIT(REGISTER_SP) | REGISTER_BIT(REGISTER_RETURN);
#endif
    registers->interrupted = true;
}

/* How far above the stack pointer the kernel's ucontext_t lies when a signal handler has returned. */
extern const size_t machine_signal_context_offset;

/* The value of a DWARF register that is the same in all frames, such as SVE's vector length. */
bool machine_constant_register(uint64_t number, uint64_t *value);

enum return_site { SITE_INVALID, SITE_DIRECT_CALL, SITE_INDIRECT_CALL, SITE_SIGNAL_RETURN };

/* Looks at the code around a supposed return address. Sets `*target` for a direct call. */
enum return_site machine_return_site(uintptr_t address, uintptr_t *target);

/* For code that leaves its return address in a register: how far the first few instructions of the function have
 * lowered the stack pointer by the time it is at `pc`. */
int32_t machine_leaf_frame_bytes(uintptr_t function, uintptr_t pc);

/* Where a PLT stub leads, or 0 if this is not one. */
uintptr_t machine_stub_target(uintptr_t address);

/* Where a direct jump leads, or 0 if `code`, a copy of at least 8 bytes from `address`, does not start with one. */
uintptr_t machine_jump_target(const uint8_t *code, uintptr_t address);

/* Where the function of a context that makecontext has just prepared will return to. */
uintptr_t machine_coroutine_return(const ucontext_t *context);
