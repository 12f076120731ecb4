/* The wrapper of --cache-function. runtime/cache/function.py gives `function_wrapper` the names by which Valgrind sends
 * a function's calls there. It knows no signature, and a compiler may rely on any register that the function leaves
 * alone, so it keeps all of them, and repeats 2 KiB of the arguments on the stack. It may run in a signal handler. */
#include "cache/simulation.h"
#include "cache/valgrind.h"

#ifdef __x86_64__
/* clang-format off */
__asm__(
    ".pushsection .text\n"
    ".type function_wrapper, @function\n"
    "function_wrapper:\n"
    "    jmp simulated_function\n"
    ".size function_wrapper, . - function_wrapper\n"

    /* The reader keeps what runs below this name. The frame and its return address are a multiple of 64 bytes. */
    ".set ARGUMENTS, 2048\n"
    ".set FRAME, ARGUMENTS + 56\n"
    ".type simulated_function, @function\n"
    "simulated_function:\n"
    "    .cfi_startproc\n"
    "    sub $FRAME, %rsp\n"
    "    .cfi_adjust_cfa_offset FRAME\n"
    "    mov %rax, ARGUMENTS(%rsp)\n"
    "    mov %rcx, ARGUMENTS + 8(%rsp)\n"
    VALGRIND_X86_PREFIX "xchgq %rcx, %rcx\n" /* rax = the function */
    "    mov %rax, ARGUMENTS + 16(%rsp)\n"
    "    mov $ARGUMENTS, %ecx\n"
    "1:  mov FRAME(%rsp, %rcx), %rax\n"
    "    mov %rax, -8(%rsp, %rcx)\n"
    "    sub $8, %ecx\n"
    "    jnz 1b\n"
    "    mov ARGUMENTS + 8(%rsp), %rcx\n"
    "    lock incq simulation_entries(%rip)\n"
    "    cmpb $0, simulation_is_on(%rip)\n"
    "    jne 2f\n"
    "    call follow_keeping_registers\n"
    "2:  mov ARGUMENTS + 16(%rsp), %rax\n"
    VALGRIND_X86_PREFIX "xchgq %rdx, %rdx\n" /* calls rax, and not its wrapper */
    "    lock incq simulation_exits(%rip)\n"
    "    cmp ARGUMENTS + 16(%rsp), %rax\n"
    "    cmove ARGUMENTS(%rsp), %rax\n"
    "    add $FRAME, %rsp\n"
    "    .cfi_adjust_cfa_offset -FRAME\n"
    "    ret\n"
    "    .cfi_endproc\n"
    ".size simulated_function, . - simulated_function\n"

    ".type follow_keeping_registers, @function\n"
    "follow_keeping_registers:\n"
    "    .irp name, rbp, rcx, rdx, rsi, rdi, r8, r9, r10, r11\n"
    "    push %\\name\n"
    "    .endr\n"
    "    mov %rsp, %rbp\n"
    "    sub $512, %rsp\n"
    "    and $-64, %rsp\n"
    "    fxsave (%rsp)\n"
    "    call simulation_follow\n"
    "    fxrstor (%rsp)\n"
    "    mov %rbp, %rsp\n"
    "    .irp name, r11, r10, r9, r8, rdi, rsi, rdx, rcx, rbp\n"
    "    pop %\\name\n"
    "    .endr\n"
    "    ret\n"
    ".size follow_keeping_registers, . - follow_keeping_registers\n"
    ".popsection\n");
/* clang-format on */
#endif
