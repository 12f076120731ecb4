// A unit's line table: the header with its files, and the program that maps addresses to lines.
#include <stdlib.h>

#include "decoder.h"

struct file {
    struct hs_file path;
    int32_t index; // in the results, or -1 until something refers to it
};

struct header_reader {
    struct hs_dwarf *dwarf;
    struct unit *unit;
    struct cursor cursor;
    const char *compile_directory;
    struct vector directories;
};

struct path {
    const char *name;
    uint64_t directory;
};

static bool add_directory(struct header_reader *reader, struct path path) {
    const char **directory = APPEND(reader->dwarf, &reader->directories, const char *);
    // The compile directory is listed too, and must not be joined with itself when it is relative.
    bool is_repeat = path.name && reader->compile_directory && strcmp(path.name, reader->compile_directory) == 0;
    if (directory && !is_repeat) *directory = path.name;
    return directory != NULL;
}

static bool add_file(struct header_reader *reader, struct path path) {
    struct file *file = APPEND(reader->dwarf, &reader->unit->lines.files, struct file);
    if (!file) return false;
    *file = (struct file){{.compile_directory = reader->compile_directory, .name = path.name}, .index = -1};
    if (path.directory < reader->directories.count)
        file->path.directory = ITEMS(reader->directories, const char *)[path.directory];
    return true;
}

// Before DWARF 5 both lists count from 1, and end with an empty name.
static bool read_plain_paths(struct header_reader *reader) {
    struct cursor *cursor = &reader->cursor;
    if (!add_directory(reader, (struct path){0}) || !add_file(reader, (struct path){0})) return false;
    for (const char *name = read_string(cursor); name && *name; name = read_string(cursor))
        if (!add_directory(reader, (struct path){.name = name})) return false;
    for (const char *name = read_string(cursor); name && *name; name = read_string(cursor)) {
        if (!add_file(reader, (struct path){name, read_uleb(cursor)})) return false;
        read_uleb(cursor); // its time
        read_uleb(cursor); // its size
    }
    return true;
}

static bool read_formatted_paths(struct header_reader *reader, bool (*add)(struct header_reader *, struct path)) {
    struct cursor *cursor = &reader->cursor;
    unsigned field_count = read_byte(cursor);
    struct cursor format = *cursor;
    for (unsigned i = 0; i < 2 * field_count; i++) read_uleb(cursor);
    uint64_t count = read_uleb(cursor);
    if (count > cursor_left(cursor)) return false;
    for (; count > 0 && spend(reader->dwarf, field_count); count--) {
        struct path path = {0};
        struct cursor fields = format;
        for (unsigned i = 0; i < field_count; i++) {
            uint64_t content = read_uleb(&fields);
            struct value value = read_value(cursor, reader->unit->lines.encoding, read_uleb(&fields));
            if (content == DW_LNCT_path) path.name = value_string(reader->dwarf, reader->unit, value);
            if (content == DW_LNCT_directory_index) path.directory = value.number;
        }
        if (cursor->failed || !add(reader, path)) return false;
    }
    return true;
}

static bool read_paths(struct hs_dwarf *dwarf, struct unit *unit, struct cursor cursor) {
    struct header_reader reader = {dwarf, unit, cursor, value_string(dwarf, unit, unit->root.comp_dir), {0}};
    bool complete = unit->lines.encoding.version < 5
                        ? read_plain_paths(&reader)
                        : read_formatted_paths(&reader, add_directory) && read_formatted_paths(&reader, add_file);
    free(reader.directories.items);
    return complete && !reader.cursor.failed;
}

static bool read_header(struct hs_dwarf *dwarf, struct unit *unit) {
    struct line_table *table = &unit->lines;
    struct encoding *encoding = &table->encoding;
    *encoding = unit->encoding;
    struct cursor section = cursor_at(unit->part->sections.line, unit->root.stmt_list.number);
    struct cursor body = cursor_take_record(&section, &encoding->offset_size);
    encoding->version = (uint16_t)read_fixed(&body, 2);
    if (encoding->version < 2 || encoding->version > 5) return false;
    if (encoding->version == 5) cursor_skip(&body, 2); // the sizes of addresses and segment selectors
    struct cursor header = cursor_take(&body, read_fixed(&body, encoding->offset_size));
    table->instruction_size = read_byte(&header);
    cursor_skip(&header, encoding->version >= 4 ? 2 : 1); // operations per instruction, and the default of is_stmt
    table->line_base = sign_extend(read_byte(&header), 8);
    table->line_range = read_byte(&header);
    table->opcode_base = read_byte(&header);
    if (table->line_range == 0 || table->opcode_base == 0) return false;
    table->operand_counts = cursor_take(&header, table->opcode_base - 1U);
    if (!spend(dwarf, cursor_left(&header)) || !read_paths(dwarf, unit, header)) return false;
    table->program = body;
    return true;
}

static const struct line_table *line_table_of(struct hs_dwarf *dwarf, struct unit *unit) {
    if (!unit->lines.loaded && unit->root.stmt_list.form && !read_header(dwarf, unit))
        report_damage(dwarf, "a line table's header is malformed");
    unit->lines.loaded = true;
    return &unit->lines;
}

static int32_t publish_file(struct hs_dwarf *dwarf, const struct line_table *table, uint64_t number) {
    if (number >= table->files.count) return -1;
    struct file *file = &ITEMS(table->files, struct file)[number];
    struct hs_file *path = file->index < 0 && file->path.name ? APPEND(dwarf, &dwarf->files, struct hs_file) : NULL;
    if (path) {
        *path = file->path;
        file->index = (int32_t)(dwarf->files.count - 1);
    }
    return file->index;
}

int32_t file_index(struct hs_dwarf *dwarf, struct unit *unit, struct value file) {
    return file.form ? publish_file(dwarf, line_table_of(dwarf, unit->skeleton ? unit->skeleton : unit), file.number)
                     : -1;
}

struct row {
    uint64_t address, file, line, column;
};

struct machine {
    struct hs_dwarf *dwarf;
    const struct line_table *table;
    struct query *query;
    struct cursor program;
    struct row row, previous;
    uint64_t opening_line;    // of the first row with the address and the file of `previous`
    uint64_t leftmost_column; // of the last rows with the address and the line of `previous`
    bool has_previous;
    bool is_kept; // false in a sequence whose code the linker discarded
};

static void start_sequence(struct machine *machine) {
    machine->row = (struct row){.file = 1, .line = 1};
    machine->has_previous = machine->is_kept = false;
}

// A row holds until the next one, so of several rows at one address the last one counts.
static void emit_row(struct machine *machine) {
    if (machine->has_previous && machine->is_kept) {
        struct hs_range range = {machine->previous.address, machine->row.address};
        struct hits hits = hits_in(machine->dwarf, machine->query, range);
        for (struct hs_location *hit; (hit = claim_next(machine->query, &hits));) {
            hit->file = publish_file(machine->dwarf, machine->table, machine->previous.file);
            hit->line = line_number(machine->previous.line);
            hit->opening_line = line_number(machine->opening_line);
            hit->column = (uint16_t)machine->previous.column;
            hit->leftmost_column = (uint16_t)machine->leftmost_column;
        }
    }
    bool is_opening = !machine->has_previous || machine->previous.address != machine->row.address ||
                      machine->previous.file != machine->row.file;
    if (is_opening) machine->opening_line = machine->row.line;
    if (is_opening || machine->previous.line != machine->row.line || machine->row.column < machine->leftmost_column)
        machine->leftmost_column = machine->row.column;
    machine->previous = machine->row;
    machine->has_previous = machine->is_kept;
}

static void advance(struct machine *machine, uint64_t instructions) {
    machine->row.address += instructions * machine->table->instruction_size;
}

static void run_extended(struct machine *machine) {
    struct cursor operands = cursor_take(&machine->program, read_uleb(&machine->program));
    uint8_t opcode = read_byte(&operands);
    if (opcode == DW_LNE_end_sequence) {
        emit_row(machine);
        start_sequence(machine);
    } else if (opcode == DW_LNE_set_address) {
        machine->row.address = read_fixed(&operands, machine->table->encoding.address_size);
        // The address that ends a sequence may be the first one beyond the code.
        machine->is_kept =
            is_code(machine->dwarf, machine->row.address) || machine->row.address == machine->dwarf->code_end;
    }
}

static void run_standard(struct machine *machine, uint8_t opcode) {
    const struct line_table *table = machine->table;
    struct cursor *program = &machine->program;
    switch (opcode) {
    case DW_LNS_extended: run_extended(machine); break;
    case DW_LNS_copy: emit_row(machine); break;
    case DW_LNS_advance_pc: advance(machine, read_uleb(program)); break;
    case DW_LNS_advance_line: machine->row.line += read_sleb(program); break;
    case DW_LNS_set_file: machine->row.file = read_uleb(program); break;
    case DW_LNS_set_column: machine->row.column = read_uleb(program); break;
    case DW_LNS_const_add_pc: advance(machine, (255U - table->opcode_base) / table->line_range); break;
    case DW_LNS_fixed_advance_pc: machine->row.address += read_fixed(program, 2); break;
    default: {
        struct cursor counts = table->operand_counts;
        cursor_skip(&counts, opcode - 1U);
        for (unsigned operands = read_byte(&counts); operands > 0; operands--) read_uleb(program);
    }
    }
}

void visit_lines(struct hs_dwarf *dwarf, struct unit *unit, struct query *query) {
    const struct line_table *table = line_table_of(dwarf, unit);
    struct machine machine = {.dwarf = dwarf, .table = table, .query = query, .program = table->program};
    if (!spend(dwarf, cursor_left(&machine.program))) return;
    start_sequence(&machine);
    while (cursor_left(&machine.program)) {
        uint8_t opcode = read_byte(&machine.program);
        if (opcode < table->opcode_base) {
            run_standard(&machine, opcode);
            continue;
        }
        unsigned special = opcode - table->opcode_base;
        advance(&machine, special / table->line_range);
        machine.row.line += table->line_base + special % table->line_range;
        emit_row(&machine);
    }
    if (machine.program.failed) report_damage(dwarf, "a line program is cut short");
}
