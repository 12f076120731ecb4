"""The operations and bytes of single instructions, as the GNU assembler encodes them."""

import subprocess

import pytest

from hpcscope.structure.elf import ElfFile
from hpcscope.structure.work import aarch64, x86_64
from support.tools import need

# Operations, those of them in single precision, and bytes.
X86_64 = {
    "addsd %xmm0, %xmm1": (1, 0, 0),
    "mulss (%rax), %xmm1": (1, 1, 4),
    "divpd (%rax), %xmm1": (2, 0, 16),
    "sqrtps %xmm0, %xmm1": (4, 4, 0),
    "haddpd %xmm0, %xmm1": (2, 0, 0),
    "vmaxsd %xmm0, %xmm1, %xmm2": (1, 0, 0),
    "vaddsubps %ymm0, %ymm1, %ymm2": (8, 8, 0),
    "vfmadd231sd (%rax), %xmm1, %xmm2": (2, 0, 8),
    "vfnmsub132pd (%rax), %ymm1, %ymm2": (8, 0, 32),
    "vfmaddsub213ps %zmm0, %zmm1, %zmm2": (32, 32, 0),
    "vfmaddpd %ymm0, %ymm1, %ymm2, %ymm3": (8, 0, 0),
    "vmulpd (%rax){1to8}, %zmm1, %zmm2": (8, 0, 8),
    "vrsqrt14ps %ymm0, %ymm1": (8, 8, 0),
    "faddp": (1, 0, 0),
    "fdivrl (%rax)": (1, 0, 8),
    "fldt (%rax)": (0, 0, 10),
    "fchs": (0, 0, 0),
    "vxorpd %ymm0, %ymm0, %ymm0": (0, 0, 0),
    "vcmppd $1, %ymm0, %ymm1, %ymm2": (0, 0, 0),
    "cvtsi2sdq (%rax), %xmm0": (0, 0, 8),
    "vpaddd (%rax), %ymm1, %ymm2": (0, 0, 32),
    "vpminsd %ymm0, %ymm1, %ymm2": (0, 0, 0),
    "vmovupd %ymm0, (%rax)": (0, 0, 32),
    "movhpd (%rax), %xmm0": (0, 0, 8),
    "vbroadcastsd (%rax), %ymm0": (0, 0, 8),
    "vgatherdpd %ymm0, (%rax,%xmm1,8), %ymm2": (0, 0, 32),
    "vgatherdpd %xmm0, (%rax,%xmm1,8), %xmm2": (0, 0, 16),
    "vgatherqps %xmm0, (%rax,%xmm1,4), %xmm2": (0, 0, 8),
    "vscatterqpd %zmm0, (%rax,%zmm1,8){%k1}": (0, 0, 64),
    "addl $1, (%rax)": (0, 0, 8),
    "cmpl $1, (%rax)": (0, 0, 4),
    "push %rax": (0, 0, 8),
    "call *(%rax)": (0, 0, 16),
    "rep movsq": (0, 0, 16),
    "rep stosb": (0, 0, 1),
    "lea 8(%rax), %rbx": (0, 0, 0),
    "nopw (%rax,%rax)": (0, 0, 0),
    "prefetcht0 (%rax)": (0, 0, 0),
    ".byte 6": (0, 0, 0),
}
AARCH64 = {
    "fadd d0, d1, d2": (1, 0, 0),
    "fdiv v0.4s, v1.4s, v2.4s": (4, 4, 0),
    "fnmsub s0, s1, s2, s3": (2, 2, 0),
    "fmla v0.2d, v1.2d, v2.d[1]": (4, 0, 0),
    "fmls v0.2s, v1.2s, v2.2s": (4, 4, 0),
    "fsqrt d0, d1": (1, 0, 0),
    "faddp d0, v1.2d": (1, 0, 0),
    "fmaxnmv s0, v1.4s": (3, 3, 0),
    "fneg d0, d1": (0, 0, 0),
    "fcmp d0, d1": (0, 0, 0),
    "fmov d0, x1": (0, 0, 0),
    "mla v0.4s, v1.4s, v2.4s": (0, 0, 0),
    "ldr d0, [x1, x2, lsl 3]": (0, 0, 8),
    "str q0, [x1], 16": (0, 0, 16),
    "ldp q0, q1, [x1]": (0, 0, 32),
    "stp x29, x30, [sp, -16]!": (0, 0, 16),
    "stur wzr, [x1, -4]": (0, 0, 4),
    "ldrsw x0, [x1]": (0, 0, 4),
    "ldpsw x0, x2, [x1]": (0, 0, 8),
    "ldrb w0, [x1]": (0, 0, 1),
    "ldursh x0, [x1, -2]": (0, 0, 2),
    "stlxr w0, x2, [x1]": (0, 0, 8),
    "ldaddal w0, w2, [x1]": (0, 0, 8),
    "ld1 {v0.2d-v3.2d}, [x1], 64": (0, 0, 64),
    "st3 {v0.2s-v2.2s}, [x1]": (0, 0, 24),
    "ld1 {v0.d}[1], [x1]": (0, 0, 8),
    "ld1r {v0.2d}, [x1]": (0, 0, 8),
    "prfm pldl1keep, [x1]": (0, 0, 0),
    ".inst 0xffffffff": (0, 0, 0),
}


@pytest.mark.parametrize(("machine", "cases", "module"), [("x86_64", X86_64, x86_64), ("aarch64", AARCH64, aarch64)])
def test_each_instruction_has_its_work(tmp_path, machine, cases, module):
    opening = ".arch armv8.1-a\n" * (machine == "aarch64")
    (tmp_path / "code.s").write_text(opening + "".join(f".p2align 4\n{line}\n" for line in cases))
    subprocess.run([need(f"{machine}-linux-gnu-gcc"), "-c", "code.s"], cwd=tmp_path, check=True)
    elf = ElfFile.open(str(tmp_path / "code.o"), linked=False)
    code = bytes(elf.contents(elf.section(".text")))
    works = {line: module.work_of(code[16 * place : 16 * place + 15]) for place, line in enumerate(cases)}
    assert {line: (work.operations, work.single_operations, work.bytes) for line, work in works.items()} == cases
