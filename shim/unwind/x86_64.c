#include "unwind/machine.h"

#if defined(__x86_64__)

#include <string.h>

#include "core/cursor.h"
#include "core/memory.h"

const size_t machine_signal_context_offset = 0;

void machine_registers(const ucontext_t *context, struct registers *registers) {
    static const int slots[REGISTER_COUNT] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                              REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                              REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
    for (int number = 0; number < REGISTER_COUNT; number++)
        registers->value[number] = (uint64_t)context->uc_mcontext.gregs[slots[number]];
    registers->pc = machine_program_counter(context);
    registers->interrupted = true;
    registers->known = REGISTER_BIT(REGISTER_COUNT) - 1;
}

bool machine_constant_register(uint64_t number, uint64_t *value) {
    (void)number, (void)value;
    return false;
}

/* The address that a 32-bit displacement at the end of an instruction stands for. */
static uintptr_t displaced(const uint8_t *displacement, uintptr_t instruction_end) {
    struct cursor cursor = cursor_over((uintptr_t)displacement, 4);
    return instruction_end + (uintptr_t)cursor_signed(&cursor, 4);
}

/* The length of the instruction if it is `call r/m64` (FF /2), else 0. */
static size_t indirect_call_bytes(const uint8_t *code) {
    unsigned mode = code[1] >> 6, extension = code[1] >> 3 & 7, base = code[1] & 7;
    if (code[0] != 0xff || extension != 2) return 0;
    if (mode == 3) return 2;
    bool has_index_byte = base == 4;
    if (has_index_byte) base = code[2] & 7;
    size_t displacement = mode == 1 ? 1 : mode == 2 || base == 5 ? 4 : 0;
    return 2 + has_index_byte + displacement;
}

enum return_site machine_return_site(uintptr_t address, uintptr_t *target) {
    static const uint8_t signal_return[] = {0x48, 0xc7, 0xc0, 15, 0, 0, 0, 0x0f, 0x05}; /* mov $15, %rax; syscall */
    enum { LONGEST_CALL = 7 };
    uint8_t code[LONGEST_CALL + sizeof signal_return] = {0}, *site = code + LONGEST_CALL;
    if (!memory_copy(code, address - LONGEST_CALL, sizeof code) &&
        !memory_copy(code, address - LONGEST_CALL, LONGEST_CALL))
        return SITE_INVALID;
    if (memcmp(site, signal_return, sizeof signal_return) == 0) return SITE_SIGNAL_RETURN;
    if (site[-5] == 0xe8) {
        *target = displaced(site - 4, address);
        return SITE_DIRECT_CALL;
    }
    for (size_t bytes = 2; bytes <= LONGEST_CALL; bytes++)
        if (indirect_call_bytes(site - bytes) == bytes) return SITE_INDIRECT_CALL;
    return SITE_INVALID;
}

int32_t machine_leaf_frame_bytes(uintptr_t function, uintptr_t pc) {
    (void)function, (void)pc;
    return 0;
}

uintptr_t machine_stub_target(uintptr_t address) {
    static const uint8_t endbr64[] = {0xf3, 0x0f, 0x1e, 0xfa};
    uint8_t code[11] = {0};
    if (!memory_copy(code, address, sizeof code)) return 0;
    size_t jump = memcmp(code, endbr64, sizeof endbr64) == 0 ? sizeof endbr64 : 0;
    jump += code[jump] == 0xf2; /* the bnd prefix */
    uintptr_t target = 0;
    if (code[jump] == 0xff && code[jump + 1] == 0x25) /* jmp *slot(%rip) */
        memory_copy(&target, displaced(code + jump + 2, address + jump + 6), sizeof target);
    return target;
}

uintptr_t machine_jump_target(const uint8_t *code, uintptr_t address) {
    if (code[0] == 0xe9) return displaced(code + 1, address + 5);
    if (code[0] == 0xeb) return address + 2 + (uintptr_t)sign_extend(code[1], 8);
    return 0;
}

uintptr_t machine_coroutine_return(const ucontext_t *context) {
    return *(const uintptr_t *)machine_stack_pointer(context);
}

#endif
