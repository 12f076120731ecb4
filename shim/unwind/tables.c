#include "unwind/tables.h"

/* The DW_EH_PE encodings of a pointer: a format in the low bits, and what it is relative to. */
enum {
    FORMAT_WORD = 0x00,
    FORMAT_ULEB = 0x01,
    FORMAT_U16 = 0x02,
    FORMAT_U32 = 0x03,
    FORMAT_U64 = 0x04,
    FORMAT_SLEB = 0x09,
    FORMAT_S16 = 0x0a,
    FORMAT_S32 = 0x0b,
    FORMAT_S64 = 0x0c,
    FORMAT_MASK = 0x0f,
    FROM_ITSELF = 0x10,
    FROM_INDEX = 0x30,
    FROM_MASK = 0x70,
};

enum instruction {
    CFA_NOP = 0x00,
    CFA_SET_LOC = 0x01,
    CFA_ADVANCE_LOC1 = 0x02,
    CFA_ADVANCE_LOC2 = 0x03,
    CFA_ADVANCE_LOC4 = 0x04,
    CFA_OFFSET_EXTENDED = 0x05,
    CFA_RESTORE_EXTENDED = 0x06,
    CFA_UNDEFINED = 0x07,
    CFA_SAME_VALUE = 0x08,
    CFA_REGISTER = 0x09,
    CFA_REMEMBER_STATE = 0x0a,
    CFA_RESTORE_STATE = 0x0b,
    CFA_DEF_CFA = 0x0c,
    CFA_DEF_CFA_REGISTER = 0x0d,
    CFA_DEF_CFA_OFFSET = 0x0e,
    CFA_DEF_CFA_EXPRESSION = 0x0f,
    CFA_EXPRESSION = 0x10,
    CFA_OFFSET_EXTENDED_SF = 0x11,
    CFA_DEF_CFA_SF = 0x12,
    CFA_DEF_CFA_OFFSET_SF = 0x13,
    CFA_VAL_OFFSET = 0x14,
    CFA_VAL_OFFSET_SF = 0x15,
    CFA_VAL_EXPRESSION = 0x16,
    CFA_NEGATE_RA_STATE_WITH_PC = 0x2c,
    CFA_NEGATE_RA_STATE = 0x2d,
    CFA_GNU_ARGS_SIZE = 0x2e,
    CFA_GNU_NEGATIVE_OFFSET_EXTENDED = 0x2f,
    /* These three carry an operand in their low six bits. */
    CFA_ADVANCE_LOC = 0x40,
    CFA_OFFSET = 0x80,
    CFA_RESTORE = 0xc0,
};

enum { MOST_REMEMBERED_ROWS = 8 };

static uint64_t read_number(struct cursor *cursor, uint8_t encoding) {
    switch (encoding & FORMAT_MASK) {
    case FORMAT_ULEB: return cursor_uleb(cursor);
    case FORMAT_SLEB: return (uint64_t)cursor_sleb(cursor);
    case FORMAT_U16: return cursor_unsigned(cursor, 2);
    case FORMAT_U32: return cursor_unsigned(cursor, 4);
    case FORMAT_S16: return (uint64_t)cursor_signed(cursor, 2);
    case FORMAT_S32: return (uint64_t)cursor_signed(cursor, 4);
    case FORMAT_WORD:
    case FORMAT_U64:
    case FORMAT_S64: return cursor_unsigned(cursor, 8);
    default: cursor_fail(cursor); return 0;
    }
}

static uintptr_t read_pointer(struct cursor *cursor, uint8_t encoding) {
    uintptr_t from = encoding & FROM_MASK ? cursor->position : 0;
    if ((encoding & FROM_MASK) > FROM_ITSELF) cursor_fail(cursor);
    return from + read_number(cursor, encoding);
}

uintptr_t tables_location(const uint8_t copy[TABLES_LOCATION_BYTES], uintptr_t index_address) {
    struct cursor index = cursor_over((uintptr_t)copy, TABLES_LOCATION_BYTES);
    uint8_t version = cursor_byte(&index), encoding = cursor_byte(&index);
    cursor_take(&index, 2);
    uintptr_t location = read_pointer(&index, encoding);
    if (version != 1 || index.failed) return 0;
    return encoding & FROM_MASK ? location - index.start + index_address : location;
}

/* The address of the last entry that starts at or before `address`, or 0. */
static uintptr_t search_index(struct cursor index, uintptr_t address) {
    cursor_byte(&index);
    uint8_t location_encoding = cursor_byte(&index), count_encoding = cursor_byte(&index);
    uint8_t pair_encoding = cursor_byte(&index);
    read_number(&index, location_encoding);
    uint64_t low = 0, high = read_number(&index, count_encoding);
    unsigned width = pair_encoding == (FROM_INDEX | FORMAT_S64) ? 8 : 4;
    if (width == 4 && pair_encoding != (FROM_INDEX | FORMAT_S32)) return 0;
    uintptr_t pairs = index.position, found = 0;
    while (low < high && !index.failed) {
        uint64_t middle = low + (high - low) / 2;
        cursor_seek(&index, pairs + middle * 2 * width);
        if (index.start + (uintptr_t)cursor_signed(&index, width) <= address) {
            found = index.start + (uintptr_t)cursor_signed(&index, width);
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return index.failed ? 0 : found;
}

static struct cursor record_at(struct cursor tables, uintptr_t address) {
    cursor_seek(&tables, address);
    uint64_t bytes = cursor_unsigned(&tables, 4);
    return cursor_take(&tables, bytes == UINT32_MAX ? cursor_unsigned(&tables, 8) : bytes);
}

/* What the entries of many functions have in common: a CIE. */
struct common {
    uint64_t code_factor, data_factor;
    uint32_t return_column;
    uint8_t pointer_encoding;
    bool has_augmentation_data;
    struct cursor instructions;
};

static bool read_common(struct cursor record, struct common *common) {
    if (cursor_unsigned(&record, 4) != 0) return false;
    uint8_t version = cursor_byte(&record);
    struct cursor letters = record;
    while (cursor_byte(&record)) continue;
    *common = (struct common){.has_augmentation_data = cursor_byte(&letters) == 'z'};
    common->code_factor = cursor_uleb(&record);
    common->data_factor = (uint64_t)cursor_sleb(&record);
    common->return_column = (uint32_t)(version == 1 ? cursor_byte(&record) : cursor_uleb(&record));
    if (common->has_augmentation_data) {
        struct cursor data = cursor_take(&record, cursor_uleb(&record));
        for (uint8_t letter; (letter = cursor_byte(&letters));) {
            if (letter == 'R') common->pointer_encoding = cursor_byte(&data);
            if (letter == 'L') cursor_byte(&data);
            if (letter == 'P') read_number(&data, cursor_byte(&data));
        }
        if (data.failed) return false;
    }
    common->instructions = record;
    return !record.failed && (version == 1 || version == 3) && common->return_column < REGISTER_COUNT;
}

struct interpreter {
    const struct common *common;
    uintptr_t location;
    struct table_row row, initial, remembered[MOST_REMEMBERED_ROWS];
    size_t remembered_count;
};

static void set(struct interpreter *state, uint64_t column, struct place place) {
    if (column < REGISTER_COUNT) state->row.saved[column] = place; /* vector registers do not lead to callers */
}

static void restore(struct interpreter *state, uint64_t column) {
    if (column < REGISTER_COUNT) state->row.saved[column] = state->initial.saved[column];
}

static int64_t read_factored(const struct interpreter *state, struct cursor *code, bool is_signed) {
    return (int64_t)(cursor_leb(code, is_signed) * state->common->data_factor);
}

static struct place read_expression(struct cursor *code, enum place_kind kind) {
    struct cursor expression = cursor_take(code, cursor_uleb(code));
    return (struct place){kind, (uint32_t)cursor_left(&expression), (int64_t)expression.start};
}

/* The instructions whose first operand names the register that they describe. */
static void describe_register(struct interpreter *state, enum instruction instruction, struct cursor *code) {
    uint64_t column = cursor_uleb(code);
    struct place place = {PLACE_AT_OFFSET, 0, 0};
    switch (instruction) {
    case CFA_RESTORE_EXTENDED: restore(state, column); return;
    case CFA_OFFSET_EXTENDED: place.offset = read_factored(state, code, false); break;
    case CFA_OFFSET_EXTENDED_SF: place.offset = read_factored(state, code, true); break;
    case CFA_GNU_NEGATIVE_OFFSET_EXTENDED:
        place.offset = (int64_t) - (uint64_t)read_factored(state, code, false);
        break;
    case CFA_VAL_OFFSET: place = (struct place){PLACE_IS_OFFSET, 0, read_factored(state, code, false)}; break;
    case CFA_VAL_OFFSET_SF: place = (struct place){PLACE_IS_OFFSET, 0, read_factored(state, code, true)}; break;
    case CFA_UNDEFINED: place.kind = PLACE_UNDEFINED; break;
    case CFA_SAME_VALUE: place.kind = PLACE_UNCHANGED; break;
    case CFA_REGISTER: place = (struct place){PLACE_IS_REGISTER, (uint32_t)cursor_uleb(code), 0}; break;
    case CFA_EXPRESSION: place = read_expression(code, PLACE_AT_EXPRESSION); break;
    case CFA_VAL_EXPRESSION: place = read_expression(code, PLACE_IS_EXPRESSION); break;
    default: cursor_fail(code); return;
    }
    set(state, column, place);
}

static void set_cfa_register(struct place *cfa, uint64_t number) {
    if (cfa->kind != PLACE_IS_REGISTER) cfa->offset = 0;
    cfa->kind = PLACE_IS_REGISTER;
    cfa->number = (uint32_t)number;
}

/* An expression's place must keep pointing into the tables, so its offset is never overwritten. */
static void set_cfa_offset(struct place *cfa, int64_t offset) {
    if (cfa->kind == PLACE_IS_REGISTER) cfa->offset = offset;
}

static void execute_one(struct interpreter *state, struct cursor *code) {
    uint8_t byte = cursor_byte(code), operand = byte & 0x3f;
    enum instruction instruction = byte == operand ? byte : byte - operand;
    uint64_t code_factor = state->common->code_factor;
    struct place *cfa = &state->row.cfa;
    switch (instruction) {
    case CFA_NOP:
    case CFA_NEGATE_RA_STATE: /* every return address is stripped, signed or not */
    case CFA_NEGATE_RA_STATE_WITH_PC: break;
    case CFA_GNU_ARGS_SIZE: cursor_uleb(code); break;
    case CFA_SET_LOC: state->location = read_pointer(code, state->common->pointer_encoding); break;
    case CFA_ADVANCE_LOC: state->location += operand * code_factor; break;
    case CFA_ADVANCE_LOC1: state->location += cursor_unsigned(code, 1) * code_factor; break;
    case CFA_ADVANCE_LOC2: state->location += cursor_unsigned(code, 2) * code_factor; break;
    case CFA_ADVANCE_LOC4: state->location += cursor_unsigned(code, 4) * code_factor; break;
    case CFA_OFFSET: set(state, operand, (struct place){PLACE_AT_OFFSET, 0, read_factored(state, code, false)}); break;
    case CFA_RESTORE: restore(state, operand); break;
    case CFA_DEF_CFA_REGISTER: set_cfa_register(cfa, cursor_uleb(code)); break;
    case CFA_DEF_CFA: set_cfa_register(cfa, cursor_uleb(code)); __attribute__((fallthrough));
    case CFA_DEF_CFA_OFFSET: set_cfa_offset(cfa, (int64_t)cursor_uleb(code)); break;
    case CFA_DEF_CFA_SF: set_cfa_register(cfa, cursor_uleb(code)); __attribute__((fallthrough));
    case CFA_DEF_CFA_OFFSET_SF: set_cfa_offset(cfa, read_factored(state, code, true)); break;
    case CFA_DEF_CFA_EXPRESSION: *cfa = read_expression(code, PLACE_IS_EXPRESSION); break;
    case CFA_REMEMBER_STATE:
        if (state->remembered_count < MOST_REMEMBERED_ROWS)
            state->remembered[state->remembered_count++] = state->row;
        else
            cursor_fail(code);
        break;
    case CFA_RESTORE_STATE:
        if (state->remembered_count)
            state->row = state->remembered[--state->remembered_count];
        else
            cursor_fail(code);
        break;
    default: describe_register(state, instruction, code);
    }
}

static bool execute_until(struct interpreter *state, struct cursor code, uintptr_t address) {
    while (cursor_left(&code) && state->location <= address) execute_one(state, &code);
    return !code.failed;
}

bool tables_find(struct cursor index, struct cursor tables, uintptr_t address, struct table_entry *entry) {
    struct cursor record = record_at(tables, search_index(index, address));
    uintptr_t common_address = record.position;
    common_address -= cursor_unsigned(&record, 4);
    struct common common;
    if (record.failed || !read_common(record_at(tables, common_address), &common)) return false;
    entry->function = read_pointer(&record, common.pointer_encoding);
    entry->return_column = common.return_column;
    if (address - entry->function >= read_number(&record, common.pointer_encoding)) return false;
    if (common.has_augmentation_data) cursor_take(&record, cursor_uleb(&record));

    struct cursor first = record;
    entry->is_blank = cursor_byte(&first) == CFA_NOP;

    struct interpreter state; /* not cleared as a whole: the remembered rows are large */
    state.common = &common;
    state.location = entry->function;
    state.remembered_count = 0;
    state.initial = state.row = (struct table_row){0};
    if (!execute_until(&state, common.instructions, address)) return false;
    state.initial = state.row;
    if (!execute_until(&state, record, address)) return false;
    entry->row = state.row;
    return state.row.cfa.kind != PLACE_UNCHANGED;
}
