// The loops for SSE2, AVX, AVX with FMA, and AVX-512.

#include "loops.h"

#ifdef __x86_64__

#define CLOBBERED                                                                                                      \
    "cc", "memory", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", "xmm10", "xmm11",  \
        "xmm12", "xmm13", "xmm14"
#define EACH(numbers, instruction) ".irp n," numbers "\n" instruction "\n.endr\n"
#define ACCUMULATORS 14
#define LOWER "0,1,2,3,4,5,6"
#define UPPER "7,8,9,10,11,12,13"
#define LEAVE_AVX "vzeroupper"

// Registers start at zero, since subnormal numbers would be slow.
#define ARITHMETIC(name, lower, upper, ending)                                                                         \
    static void name(size_t steps) {                                                                                   \
        __asm__ volatile(EACH(LOWER "," UPPER ",14", "pxor %%xmm\\n, %%xmm\\n") ".p2align 5\n1:\n" EACH(LOWER, lower)  \
                             EACH(UPPER, upper) "dec %0\njnz 1b\n" ending                                              \
                         : "+r"(steps)                                                                                 \
                         :                                                                                             \
                         : CLOBBERED);                                                                                 \
    }
#define FUSED(name, instruction) ARITHMETIC(name, instruction, instruction, LEAVE_AVX)

ARITHMETIC(scalar_sse, "mulsd %%xmm14, %%xmm\\n", "addsd %%xmm14, %%xmm\\n", "")
ARITHMETIC(vector_sse, "mulpd %%xmm14, %%xmm\\n", "addpd %%xmm14, %%xmm\\n", "")
ARITHMETIC(vector_avx, "vmulpd %%ymm14, %%ymm\\n, %%ymm\\n", "vaddpd %%ymm14, %%ymm\\n, %%ymm\\n", LEAVE_AVX)
FUSED(scalar_fma, "vfmadd231sd %%xmm14, %%xmm14, %%xmm\\n")
FUSED(vector_fma, "vfmadd231pd %%ymm14, %%ymm14, %%ymm\\n")
FUSED(vector_avx512, "vfmadd231pd %%zmm14, %%zmm14, %%zmm\\n")

#define STREAM(name, width, body, ending)                                                                              \
    static void name(const char *first, const char *second, char *third, size_t bytes) {                               \
        __asm__ volatile(".p2align 5\n1:\n" EACH("0,1,2,3", body) "add %4, %0\nadd %4, %1\nadd %4, %2\n"               \
                                                                  "sub %4, %3\njnz 1b\n" ending                        \
                         : "+r"(first), "+r"(second), "+r"(third), "+r"(bytes)                                         \
                         : "i"(VECTORS_IN_STEP * (width))                                                              \
                         : CLOBBERED);                                                                                 \
    }
#define LOAD(move, kind, width, array) move " \\n*" #width "(%" #array "), %%" kind #array "\n"
#define LOAD_TWO(move, kind, width) LOAD(move, kind, width, 0) LOAD(move, kind, width, 1)
#define STREAMS(name, move, kind, width, ending)                                                                       \
    STREAM(read_##name, width, LOAD_TWO(move, kind, width) LOAD(move, kind, width, 2), ending)                         \
    STREAM(triad_##name, width, LOAD_TWO(move, kind, width) move " %%" kind "0, \\n*" #width "(%2)", ending)

// NOLINTBEGIN(readability-non-const-parameter): the assembly stores through it
STREAMS(sse, "movapd", "xmm", 16, "")
STREAMS(avx, "vmovapd", "ymm", 32, LEAVE_AVX)
STREAMS(avx512, "vmovapd", "zmm", 64, LEAVE_AVX)
// NOLINTEND(readability-non-const-parameter)

struct loops widest_loops(void) {
    if (__builtin_cpu_supports("avx512f"))
        return (struct loops){{"AVX-512", 512, 1}, ACCUMULATORS, scalar_fma, vector_avx512, read_avx512, triad_avx512};
    if (__builtin_cpu_supports("avx") && __builtin_cpu_supports("fma"))
        return (struct loops){{"AVX with FMA", 256, 1}, ACCUMULATORS, scalar_fma, vector_fma, read_avx, triad_avx};
    if (__builtin_cpu_supports("avx"))
        return (struct loops){{"AVX", 256, 0}, ACCUMULATORS, scalar_sse, vector_avx, read_avx, triad_avx};
    return (struct loops){{"SSE2", 128, 0}, ACCUMULATORS, scalar_sse, vector_sse, read_sse, triad_sse};
}

#endif
