# Block layouts in which a wrong edge makes a loop or loses one. Only the functions named *_loop have one.
    .text
    .macro function name
    .globl \name
    .type \name, @function
\name:
    .endm
    .macro end name
    .size \name, . - \name
    .endm

    .macro calling name, callee
function \name
    jmp 2f
1:  call \callee
    .p2align 4
2:  test %edi, %edi
    jne 1b
    ret
end \name
    .endm

function fatal
    call abort@PLT
end fatal

function fatal_by_tail_call
    jmp fatal@PLT
end fatal_by_tail_call

function falls_through
    call harmless@PLT
    inc %eax
end falls_through

function harmless
    ret
end harmless

calling calls_abort, abort@PLT
calling calls_fatal, fatal@PLT
calling calls_fatal_by_tail_call, fatal_by_tail_call@PLT
calling calls_harmless_loop, harmless@PLT
calling calls_falls_through_loop, falls_through@PLT
calling calls_unknown_loop, puts@PLT

function hot_loop
1:  test %edi, %edi
    jne cold_loop
2:  dec %esi
    jne 3f
    ret
3:  jmp cold_loop + 2
end hot_loop

function cold_loop
    jmp 2b
    inc %edi
    jmp 1b
end cold_loop

# The second table's case leads back to the first dispatch only if the tables are confused.
function two_tables
    lea 3f(%rip), %rdx
    lea 4f(%rip), %rcx
    movslq (%rdx, %rdi, 4), %rax
    add %rdx, %rax
    jmp *%rax
1:  movslq (%rcx, %rsi, 4), %rax
    add %rcx, %rax
    jmp *%rax
2:  ret
end two_tables
    .section .rodata
4:  .long 2b - 4b
3:  .long 1b - 3b
    .text

function indirect_tail_call
    push %rbx
1:  pop %rbx
    jmp *%rax
    jmp 1b
end indirect_tail_call

    .section .note.GNU-stack, "", @progbits
