#include "python/code.h"

#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

#include "core/labels.h"
#include "core/text.h"
#include "python/interpreter.h"
#include "python/lines.h"

enum { KNOWN_INSTRUCTIONS = 1 << 12, LINE_BUCKETS = 1 << 14, LONGEST_NAME = 1024, INSTRUCTION_BYTES = 2 };

#define IMPORT_MACHINERY "<frozen importlib._bootstrap"

uint32_t code_deaths[CODE_GROUPS];

/* Threads share these without a lock. */
static struct tables {
    /* `check` is the key xor the frame, so a half-written entry matches nothing. */
    volatile struct known_instruction {
        uint64_t check;
        frame found;
    } instructions[KNOWN_INSTRUCTIONS];
    struct known_line {
        struct known_line *next;
        struct label_line line;
    } * lines[LINE_BUCKETS];
} * tables;

static void (*destroy_code)(void *);

static void count_death(void *code) {
    FETCH_ADD(*code_deaths_at((uintptr_t)code), 1);
    destroy_code(code);
}

bool code_watch(void **destructor) {
    if (*destructor == count_death) return false;
    if (tables) /* an earlier interpreter was unloaded */
        for (size_t i = 0; i < CODE_GROUPS; i++) code_deaths[i]++;
    else if (!(tables = sys_allocate(sizeof *tables)))
        return false;
    destroy_code = *destructor;
    STORE(*destructor, count_death);
    return true;
}

static void add_utf8(struct text *text, uint32_t character) {
    bool is_escaped_byte = character >= 0xdc80 && character <= 0xdcff; /* of a file's name that is not UTF-8 */
    int more = character < 0x80 || is_escaped_byte ? 0 : 1 + (character >= 0x800) + (character >= 0x10000);
    char bytes[4];
    for (int i = more; i > 0; i--, character >>= 6) bytes[i] = (char)(0x80 | (character & 0x3f));
    bytes[0] = (char)(more ? 0xff80 >> more | character : character);
    text_add_bytes(text, bytes, (size_t)more + 1);
}

static bool add_string(struct reader *reader, struct text *text, uintptr_t string) {
    if (!reader_has(reader, string, python.layout.string.ascii_data)) return false;
    uint8_t state = byte_field(string, STRING_STATE);
    size_t width = state >> STRING_WIDTH_SHIFT & 7, length = min_u64(word_field(string, OBJECT_LENGTH), text->capacity);
    uintptr_t data = string + python.layout.string.data;
    if (!(state & STRING_IS_COMPACT)) {
        if (!reader_has(reader, data, sizeof data)) return false;
        data = word_field(data, 0);
    } else if (state & STRING_IS_ASCII) {
        data = string + python.layout.string.ascii_data;
    }
    if (!width || width > sizeof(uint32_t) || !reader_has_array(reader, data, length * width)) return false;
    for (; length--; data += width) {
        uint32_t character = 0;
        for (size_t i = 0; i < width; i++) character |= (uint32_t)byte_field(data, i) << 8 * i;
        add_utf8(text, character);
    }
    return true;
}

/* The analysis will run elsewhere. What is no file, such as <string>, stays as it is. */
static const char *absolute_path(const char *file, char path[PATH_MAX]) {
    if (*file == '/' || *file == '<' || SYS(faccessat, AT_FDCWD, file, F_OK) != 0) return file;
    long bytes = SYS(getcwd, path, PATH_MAX);
    if (bytes <= 0) return file;
    struct text text = {path, PATH_MAX, (size_t)bytes - 1};
    text_add(&text, "/");
    text_add(&text, file);
    return path;
}

static struct label *function_of(struct reader *reader, uintptr_t code) {
    char name[LONGEST_NAME], file[PATH_MAX] = "", path[PATH_MAX];
    struct text name_text = TEXT_IN(name), file_text = TEXT_IN(file);
    if (python.is_before_3_11) text_add(&name_text, "."); /* the analysis looks for the rest in the source */
    if (!add_string(reader, &name_text, word_field(code, python.layout.code.name)) ||
        !add_string(reader, &file_text, word_field(code, python.layout.code.file)))
        return NULL;
    uint32_t line = (uint32_t)int_field(code, python.layout.code.first_line);
    return label_for(HS_LABEL_PYTHON, name, absolute_path(file, path), line);
}

/* Two threads may each add the same line, which the analysis merges. */
static frame line_frame(struct label *function, uint32_t number) {
    struct known_line **bucket = &tables->lines[hash_mix((uintptr_t)function, (uint64_t)number << 32) % LINE_BUCKETS];
    struct known_line *known = LOAD(*bucket);
    while (known && (known->line.within != function || known->line.as_label.line != number)) known = known->next;
    if (known) return frame_of_label(&known->line.as_label);
    if (!(known = lasting_memory(sizeof *known))) return frame_of_label(function);
    *known = (struct known_line){LOAD(*bucket), {{.kind = HS_LABEL_PYTHON, .line = number}, function}};
    while (!__atomic_compare_exchange_n(bucket, &known->next, known, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE)) {
    }
    return frame_of_label(&known->line.as_label);
}

/* A freed object keeps its type, but has 0 or the allocator's pointer for its count. The top 16 bits are flags. */
static bool is_live_code(struct reader *reader, uintptr_t code) {
    if (!reader_has(reader, code, python.layout.code.size)) return false;
    uint64_t references = word_field(code, 0) << 16 >> 16;
    return word_field(code, OBJECT_TYPE) == python.code_type && references && references <= UINT32_MAX;
}

static bool read_frame(struct reader *reader, uintptr_t code, uintptr_t instruction, frame *found) {
    const struct layout *layout = &python.layout;
    if (!is_live_code(reader, code)) return false;
    int64_t index = (int32_t)instruction, first_index = 0;
    if (!python.is_before_3_11) {
        index = (int64_t)(instruction - code - layout->code.size) / INSTRUCTION_BYTES;
        first_index = int_field(code, layout->code.first_traceable);
        if (index < -1 || index > (int64_t)word_field(code, OBJECT_LENGTH)) return false;
    }
    *found = 0;
    if (index < first_index) return true;

    uintptr_t table = word_field(code, layout->code.line_table);
    if (!reader_has(reader, table, BYTES_DATA)) return false;
    size_t bytes = word_field(table, OBJECT_LENGTH);
    struct label *function = reader_has_array(reader, table + BYTES_DATA, bytes) ? function_of(reader, code) : NULL;
    if (!function) return false;
    /* As in tracebacks, the import machinery counts as part of the interpreter. */
    if (text_after(function->file, IMPORT_MACHINERY, strlen(IMPORT_MACHINERY))) return true;
    const uint8_t *entries = (const uint8_t *)(table + BYTES_DATA);
    int64_t line = function->line + (python.is_before_3_11 ? lines_from_pairs(entries, bytes, index)
                                                           : lines_from_locations(entries, bytes, index));
    *found = line_frame(function, line > 0 ? (uint32_t)line : function->line);
    return true;
}

bool code_frame(struct reader *reader, uintptr_t code, uintptr_t instruction, frame *found) {
    uint64_t key = code_key(code, instruction);
    volatile struct known_instruction *known = &tables->instructions[key % KNOWN_INSTRUCTIONS];
    *found = known->found;
    if (key && (known->check ^ *found) == key) return true;
    if (!read_frame(reader, code, instruction, found)) return false;
    known->found = *found;
    known->check = key ^ *found;
    return true;
}
