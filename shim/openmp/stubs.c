#include "openmp/stubs.h"

#include "core/definitions.h"
#include "core/process.h"

#define STUBS 2048
#define STUB_BYTES 16
#define QUOTED(text) #text
#define NUMBER(macro) QUOTED(macro)

THREAD_LOCAL const struct stub *entered_stub;
THREAD_LOCAL void *noted_argument;

__attribute__((used)) static struct stub stubs[STUBS] __asm__("openmp_stubs");
extern char stub_code[STUBS][STUB_BYTES] __attribute__((visibility("hidden")));
_Static_assert(sizeof(struct stub) == STUB_BYTES, "the code steps through both at one pace");

/* They pass the struct stub in a register that the linker's own stubs may overwrite too. */
#if defined(__x86_64__)
#define LOAD_STUB "endbr64; lea openmp_stubs + .Loffset(%rip), %r11; jmp .Lenter\n"
#define STORE_AND_JUMP(value, variable, field)                                                                         \
    "endbr64; mov " variable "@gottpoff(%rip), %r10; mov " value ", %fs:(%r10); jmp *" field "(%r11)\n"
#define STUB_REGISTER "%r11"
#define FIRST_ARGUMENT "%rdi"
#define THIRD_ARGUMENT "%rdx"
#else
#define LOAD_STUB "hint 34; adrp x16, openmp_stubs + .Loffset; add x16, x16, :lo12:openmp_stubs + .Loffset; b .Lenter\n"
#define STORE_AND_JUMP(value, variable, field)                                                                         \
    "hint 34; adrp x17, :gottprel:" variable "; ldr x17, [x17, :gottprel_lo12:" variable "]; mrs x9, tpidr_el0\n"      \
    "str " value ", [x9, x17]; ldr x17, [x16, " field "]; br x17\n"
#define STUB_REGISTER "x16"
#define FIRST_ARGUMENT "x0"
#define THIRD_ARGUMENT "x2"
#endif

#define SYMBOL(name) ".globl " name "; .hidden " name "; .type " name ", %function; " name ":\n"

/* clang-format off */
__asm__(".pushsection .text; .balign " NUMBER(STUB_BYTES) "; .cfi_startproc; .set .Loffset, 0\n"
        SYMBOL("stub_code")
        ".rept " NUMBER(STUBS) "\n"
        LOAD_STUB
        ".balign " NUMBER(STUB_BYTES) "; .set .Loffset, .Loffset + " NUMBER(STUB_BYTES) "\n"
        ".endr\n"
        ".Lenter:" STORE_AND_JUMP(STUB_REGISTER, "entered_stub", "0")
        SYMBOL("note_first_argument") STORE_AND_JUMP(FIRST_ARGUMENT, "noted_argument", "8")
        SYMBOL("note_third_argument") STORE_AND_JUMP(THIRD_ARGUMENT, "noted_argument", "8")
        ".cfi_endproc; .popsection");
/* clang-format on */

void *stub_for(void *original, void *wrapper) {
    enum { MOST_PROBES = 128 };
    size_t home = hash_mix(0, (uintptr_t)original);
    for (size_t probe = 0; probe < MOST_PROBES; probe++) {
        size_t index = (home + probe) % STUBS;
        struct stub *stub = &stubs[index];
        void *holder = LOAD(stub->original);
        if (!holder &&
            __atomic_compare_exchange_n(&stub->original, &holder, original, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
            STORE(stub->wrapper, wrapper);
        /* One that another thread is still filling in is passed over. */
        if (LOAD(stub->original) == original && LOAD(stub->wrapper) == wrapper) return stub_code[index];
    }
    static bool has_told;
    if (process_has_file() && !__atomic_exchange_n(&has_told, true, __ATOMIC_RELAXED))
        add_note("it has too many different OpenMP tasks, so some of them count as <omp idle>", 0);
    return NULL;
}

bool is_stub(const void *address) { return (uintptr_t)address - (uintptr_t)stub_code < sizeof stub_code; }
