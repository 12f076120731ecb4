#include "core/definitions.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "core/image.h"
#include "core/settings.h"
#include "core/store.h"
#include "core/text.h"

struct piece {
    const void *data;
    size_t bytes;
};

static struct piece string_piece(const char *string) { return (struct piece){string, strlen(string) + 1}; }

static bool write_block(enum hs_block_kind kind, uint64_t base, const struct piece *pieces, size_t count) {
    size_t bytes = 0;
    for (size_t i = 0; i < count; i++) bytes += pieces[i].bytes;
    struct hs_block *block = store_add(kind, 0, bytes);
    if (!block) return false;
    block->base = base;
    char *end = block_end(block);
    for (size_t i = 0; i < count; end += pieces[i++].bytes) memcpy(end, pieces[i].data, pieces[i].bytes);
    block_commit(block, bytes);
    return true;
}

static uint32_t id_in_this_file(const definition *known) {
    definition value = LOAD(*known);
    return value >> 32 == store_epoch ? (uint32_t)value : 0;
}

static uint32_t define(definition *known, enum hs_block_kind kind, const struct piece *pieces, size_t count) {
    uint32_t id = FETCH_ADD(store_header->next_definition, 1);
    if (!write_block(kind, id, pieces, count)) return 0;
    STORE(*known, (definition)store_epoch << 32 | id);
    return id;
}

uint32_t define_metric(struct metric *metric) {
    uint32_t id = id_in_this_file(&metric->definition);
    if (id) return id;
    struct hs_metric record = {metric->unit, metric->sampled};
    struct piece pieces[] = {{&record, sizeof record}, string_piece(metric->name), string_piece(metric->description)};
    return define(&metric->definition, HS_BLOCK_METRIC, pieces, COUNT(pieces));
}

static uint32_t define_label(struct label *label) {
    uint32_t id = id_in_this_file(&label->definition);
    if (id) return id;
    struct hs_label record = {label->kind};
    const char *file = label->file ? label->file : "";
    char digits[16];
    struct text line = TEXT_IN(digits);
    text_add_number(&line, label->line, 10);
    struct piece pieces[] = {
        {&record, sizeof record}, string_piece(label->name), string_piece(file), string_piece(digits)};
    return define(&label->definition, HS_BLOCK_LABEL, pieces, COUNT(pieces) - !label->line);
}

static uint32_t define_module(struct module *module) {
    uint32_t id = id_in_this_file(&module->definition);
    if (id) return id;
    char path[PATH_MAX];
    struct hs_module record = {.path_bytes = (uint32_t)image_path(module, path)};
    record.build_id_bytes = (uint32_t)image_build_id(module, record.build_id, sizeof record.build_id);
    record.image_bytes = (uint32_t)image_bytes_without_file(module);
    struct stat file = {0};
    if (!record.build_id_bytes && !record.image_bytes && SYS(newfstatat, AT_FDCWD, path, &file, 0) == 0 &&
        !image_file_is_gone(module)) {
        record.file_size = (uint64_t)file.st_size;
        record.file_mtime_ns = timespec_ns(file.st_mtim);
    }
    struct piece pieces[] = {
        {&record, sizeof record},
        {path, record.path_bytes},
        {(const void *)module->bias, record.image_bytes},
    };
    return define(&module->definition, HS_BLOCK_MODULE, pieces, COUNT(pieces));
}

uint32_t define_origin(frame code) {
    uint32_t number = frame_module_number(code);
    return number ? define_module(module_numbered(number)) : define_label((struct label *)code);
}

void define_program(void) {
    char arguments[2048]; /* enough to recognise it by; the manifest has the whole command of the run */
    struct hs_program record = {now_ns()};
    struct piece pieces[] = {
        {&record, sizeof record},
        {arguments, sys_read_file("/proc/self/cmdline", arguments, sizeof arguments)},
    };
    write_block(HS_BLOCK_PROGRAM, 0, pieces, COUNT(pieces));
}

void define_gpu_device(uint32_t id, const struct hs_gpu_device *device, const char *name, const char *identity) {
    struct piece pieces[] = {{device, sizeof *device}, string_piece(name), string_piece(identity)};
    write_block(HS_BLOCK_GPU_DEVICE, id, pieces, COUNT(pieces));
}

void define_communicator(uint32_t number, const struct hs_communicator *record, const struct hs_rank_run *runs,
                         size_t count) {
    struct piece pieces[] = {{record, sizeof *record}, {runs, count * sizeof *runs}};
    write_block(HS_BLOCK_COMMUNICATOR, number, pieces, COUNT(pieces));
}

void add_note(const char *text, int error) {
    struct piece piece = {text, strlen(text)};
    write_block(HS_BLOCK_NOTE, (uint64_t)error, &piece, 1);
}

void complain(const char *text) {
    add_note(text, 0);
    if (settings.quiet) return;

    char line[1024];
    struct text message = TEXT_IN(line);
    text_add(&message, "pyrun: ");
    text_add(&message, text);
    line[message.length] = '\n';
    /* A closed pipe must not end the program. */
    signal_mask pipe = signal_bit(SIGPIPE), mask = signals_change(SIG_BLOCK, pipe);
    if (SYS(write, 2, line, message.length + 1) == -EPIPE && !(mask & pipe))
        SYS(rt_sigtimedwait, &pipe, NULL, &(struct timespec){0}, sizeof pipe);
    signals_restore(mask);
}

static void define_whole(const struct module *module) { define_origin(frame_in_module(module->number, 0)); }

void define_all_modules(void) { modules_visit_all(define_whole); }
