// The loops for NEON and SVE.

#include "loops.h"

#ifdef __aarch64__

#include <sys/auxv.h>

#define HAS_SVE (1UL << 22) // HWCAP_SVE, which older headers lack

// Registers 8 to 15 are left alone, since a callee has to save them.
#define CLOBBERED                                                                                                      \
    "cc", "memory", "v0", "v1", "v2", "v3", "v4", "v5", "v6", "v7", "v16", "v17", "v18", "v19", "v20", "v21", "v22",   \
        "v23", "v24", "v25", "v26", "v27", "v28", "v29", "v30", "v31"
#define EACH(numbers, instruction) ".irp n," numbers "\n" instruction "\n.endr\n"
#define ACCUMULATORS 23
#define NUMBERS "0,1,2,3,4,5,6,7,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30"
#define WITH_SVE ".arch_extension sve\n"
#define ALL_LANES WITH_SVE "ptrue p0.d\n"

// Registers start at zero, since subnormal numbers may be slow.
#define ARITHMETIC(name, opening, instruction)                                                                         \
    static void name(size_t steps) {                                                                                   \
        __asm__ volatile(                                                                                              \
            opening EACH(NUMBERS ",31", "movi d\\n, 0") "1:\n" EACH(NUMBERS, instruction) "subs %0, %0, 1\nb.ne 1b"    \
            : "+r"(steps)                                                                                              \
            :                                                                                                          \
            : CLOBBERED);                                                                                              \
    }

ARITHMETIC(scalar, "", "fmadd d\\n, d31, d31, d\\n")
ARITHMETIC(vector_neon, "", "fmla v\\n\\().2d, v31.2d, v31.2d")
ARITHMETIC(vector_sve, ALL_LANES, "fmla z\\n\\().d, p0/m, z31.d, z31.d")

static size_t sve_bytes(void) {
    size_t bytes;
    __asm__ volatile(WITH_SVE "cntb %0" : "=r"(bytes));
    return bytes;
}

#define STREAM(name, opening, width, body)                                                                             \
    static void name(const char *first, const char *second, char *third, size_t bytes) {                               \
        __asm__ volatile(opening "1:\n" EACH("0,1,2,3", body) "add %0, %0, %4\nadd %1, %1, %4\nadd %2, %2, %4\n"       \
                                                              "subs %3, %3, %4\nb.ne 1b"                               \
                         : "+&r"(first), "+&r"(second), "+&r"(third), "+&r"(bytes)                                     \
                         : "r"((size_t)VECTORS_IN_STEP * (width))                                                      \
                         : CLOBBERED);                                                                                 \
    }
#define NEON(move, vector, array) move " q" #vector ", [%" #array ", 16*\\n]\n"
#define SVE(move, vector, array) move " z" #vector ", [%" #array ", \\n, mul vl]\n"
#define STREAMS(name, opening, width, MOVE)                                                                            \
    STREAM(read_##name, opening, width, MOVE("ldr", 0, 0) MOVE("ldr", 1, 1) MOVE("ldr", 2, 2))                         \
    STREAM(triad_##name, opening, width, MOVE("ldr", 0, 0) MOVE("ldr", 1, 1) MOVE("str", 0, 2))

// NOLINTBEGIN(readability-non-const-parameter): the assembly stores through it
STREAMS(neon, "", 16, NEON)
STREAMS(sve, WITH_SVE, sve_bytes(), SVE)
// NOLINTEND(readability-non-const-parameter)

struct loops widest_loops(void) {
    int sve_bits = getauxval(AT_HWCAP) & HAS_SVE ? 8 * (int)sve_bytes() : 0;
    if (sve_bits > 128)
        return (struct loops){{"SVE", sve_bits, 1}, ACCUMULATORS, scalar, vector_sve, read_sve, triad_sve};
    return (struct loops){{"NEON", 128, 1}, ACCUMULATORS, scalar, vector_neon, read_neon, triad_neon};
}

#endif
