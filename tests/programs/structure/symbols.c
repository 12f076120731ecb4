// A library with the awkward kinds of symbol. The assembly is valid on x86-64 and AArch64 alike.
#include <string.h>

volatile int sink;

void __internal_allocate(int size) { sink = size; }
void allocate(int size) __attribute__((weak, alias("__internal_allocate")));

void PMPI_Send(int size) { sink = size + 1; }
void MPI_Send(int size) __attribute__((weak, alias("PMPI_Send")));

void exported(int value) { sink = value + 2; }
static __attribute__((noinline, used)) void unexported(int value) { sink = value + 3; }

__attribute__((symver("versioned@@NEW"))) void versioned_implementation(int value) { sink = value + 4; }

static void plain_scale(int value) { sink = value * 5; }
static void (*choose_scale(void))(int) { return plain_scale; }
static void scale(int value) __attribute__((ifunc("choose_scale")));

void copy(char *to, const char *from, size_t size) {
    memcpy(to, from, size);
    scale(sink);
    sink = 0;
}

__asm__(".text\n"
        ".globl unsized\n"
        "unsized:\n"
        ".cfi_startproc\n"
        "nop\n"
        "inner_label:\n"
        "nop\n"
        "ret\n"
        ".cfi_endproc\n"
        "no_mans_land:\n"
        "nop\n"
        "nop\n"
        ".type outer, %function\n"
        ".type nested, %function\n"
        "outer:\n"
        "nop\n"
        "nested:\n"
        "nop\n"
        ".size nested, . - nested\n"
        "after_nested:\n"
        "ret\n"
        ".size outer, . - outer\n");
