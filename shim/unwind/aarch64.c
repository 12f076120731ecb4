#include "unwind/machine.h"

#if defined(__aarch64__)

#include <sys/prctl.h>

#include "core/cursor.h"
#include "core/memory.h"

const size_t machine_signal_context_offset = sizeof(siginfo_t);

void machine_registers(const ucontext_t *context, struct registers *registers) {
    for (int number = 0; number < REGISTER_SP; number++) registers->value[number] = context->uc_mcontext.regs[number];
    registers->value[REGISTER_SP] = context->uc_mcontext.sp;
    registers->pc = context->uc_mcontext.pc;
    registers->interrupted = true;
    registers->known = REGISTER_BIT(REGISTER_COUNT) - 1;
}

bool machine_constant_register(uint64_t number, uint64_t *value) {
    enum { VECTOR_GRANULES = 46, GET_VECTOR_LENGTH = 51, LENGTH_MASK = 0xffff };
    long length = number == VECTOR_GRANULES ? SYS(prctl, GET_VECTOR_LENGTH) : -1;
    *value = (uint64_t)(length & LENGTH_MASK) / 8;
    return length >= 0;
}

static uintptr_t branch_target(uint32_t instruction, uintptr_t address) {
    return address + (uintptr_t)(sign_extend(instruction, 26) * 4);
}

enum return_site machine_return_site(uintptr_t address, uintptr_t *target) {
    uint32_t code[3] = {0};
    if (address % 4) return SITE_INVALID;
    if (!memory_copy(code, address - 4, sizeof code)) {
        memory_copy(code, address - 4, 4);
        memory_copy(code + 1, address, 8);
    }
    if (code[1] == 0xd2801168 && code[2] == 0xd4000001) return SITE_SIGNAL_RETURN; /* mov x8, #139; svc 0 */
    if (code[0] >> 26 == 0x25) {                                                   /* bl */
        *target = branch_target(code[0], address - 4);
        return SITE_DIRECT_CALL;
    }
    return (code[0] & 0xfefff000) == 0xd63f0000 ? SITE_INDIRECT_CALL : SITE_INVALID; /* blr, with or without a key */
}

int32_t machine_leaf_frame_bytes(uintptr_t function, uintptr_t pc) {
    uint32_t code[8] = {0}, next = 0;
    size_t count = min_u64(COUNT(code), (pc - function) / 4);
    if (!memory_copy(&next, pc, sizeof next) || next == 0xd65f03c0) return 0; /* ret */
    int32_t bytes = 0;
    memory_copy(code, function, count * 4);
    for (size_t i = 0; i < count; i++) {
        uint32_t instruction = code[i];
        bool is_hint = (instruction & 0xfffff01f) == 0xd503201f;
        if ((instruction & 0x1c000000) == 0x14000000 && !is_hint) break; /* a branch */
        if ((instruction & 0xff8003ff) == 0xd10003ff)                    /* sub sp, sp, #n */
            bytes += (int32_t)((instruction >> 10 & 0xfff) << (instruction >> 22 & 1 ? 12 : 0));
        if ((instruction & 0xffc003e0) == 0xa98003e0 || (instruction & 0xffc003e0) == 0x6d8003e0) /* stp, [sp, #n]! */
            bytes -= (int32_t)sign_extend(instruction >> 15, 7) * 8;
    }
    return bytes;
}

uintptr_t machine_stub_target(uintptr_t address) {
    uint32_t code[3] = {0};
    if (!memory_copy(code, address, sizeof code)) return 0;
    size_t first = code[0] == 0xd503245f; /* bti c */
    uint32_t adrp = code[first], ldr = code[first + 1];
    if ((adrp & 0x9f00001f) != 0x90000010 || (ldr & 0xffc003ff) != 0xf9400211) return 0; /* adrp x16; ldr x17, [x16] */
    int64_t pages = sign_extend((adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3), 21);
    uintptr_t page = ((address + 4 * first) & -(uintptr_t)4096) + (uintptr_t)(pages * 4096), target = 0;
    memory_copy(&target, page + (uintptr_t)(ldr >> 10 & 0xfff) * 8, sizeof target);
    return target;
}

uintptr_t machine_jump_target(const uint8_t *code, uintptr_t address) {
    struct cursor cursor = cursor_over((uintptr_t)code, 4);
    uint32_t instruction = (uint32_t)cursor_unsigned(&cursor, 4);
    return address % 4 == 0 && instruction >> 26 == 5 ? branch_target(instruction, address) : 0;
}

uintptr_t machine_coroutine_return(const ucontext_t *context) { return context->uc_mcontext.regs[REGISTER_RETURN]; }

#endif
