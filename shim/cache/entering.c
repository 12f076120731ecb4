#include "cache/entering.h"

#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cache/valgrind.h"
#include "core/identity.h"
#include "core/settings.h"
#include "core/sys.h"
#include "core/text.h"

#define OWN_PROGRAM "/proc/self/exe"
#define ENTERING "HPCSCOPE_VALGRIND_ENTERING" /* 0 or 1, changed in place */

/* The kernel allows arguments of 6 MiB at most. */
enum { COMMAND_BYTES = 7 << 20, WORDS_BYTES = COMMAND_BYTES * 2 };

bool is_entering_valgrind(char **environment) {
    return setting_number(environment, ENTERING) && !valgrind_is_running();
}

static const char *own_program(void) {
    static char path[PATH_MAX];
    SYS(readlinkat, AT_FDCWD, OWN_PROGRAM, path, sizeof path - 1);
    return path;
}

bool is_left_unsimulated(char **environment) {
    const char *name = own_program();
    for (const char *letter = name; *letter; letter++)
        if (*letter == '/') name = letter + 1;
    /* Each name stands between two commas. */
    for (const char *list = setting(environment, "HPCSCOPE_VALGRIND_SKIPS"); list && *list; list++) {
        const char *rest = *list == ',' ? text_after(list + 1, name, strlen(name)) : NULL;
        if (rest && *rest == ',') return true;
    }
    return false;
}

static bool is_own_program(const char *path) {
    struct stat own = {0}, other = {0};
    return !SYS(newfstatat, AT_FDCWD, own_program(), &own, 0) && !SYS(newfstatat, AT_FDCWD, path, &other, 0) &&
           own.st_dev == other.st_dev && own.st_ino == other.st_ino;
}

static bool leads_to_own_program(char **environment, const char *name) {
    for (const char *letter = name; *letter; letter++)
        if (*letter == '/') return is_own_program(name);
    static char buffer[PATH_MAX];
    for (const char *folder = setting(environment, "PATH"); folder && *folder; folder += *folder == ':') {
        struct text path = TEXT_IN(buffer);
        while (*folder && *folder != ':') text_add_bytes(&path, folder++, 1);
        text_add(&path, path.length ? "/" : "./");
        text_add(&path, name);
        if (!SYS(faccessat, AT_FDCWD, buffer, X_OK)) return is_own_program(buffer);
    }
    return false;
}

/* Valgrind makes argv[0] of the name that it finds the program by. */
static const char *program_name(char **environment, const char *first_argument) {
    if (leads_to_own_program(environment, first_argument)) return first_argument;
    const char *executed = (const char *)getauxval(AT_EXECFN);
    return executed && leads_to_own_program(environment, executed) ? executed : own_program();
}

/* As runtime/cache/files.py expects it. Valgrind puts the pid in place of %p, also in a forked child. */
static const char *output_pattern(void) {
    static char folder_path[PATH_MAX], pattern_text[2 * PATH_MAX];
    struct text folder = TEXT_IN(folder_path), pattern = TEXT_IN(pattern_text);
    struct identity identity = identity_of_process();
    text_add(&folder, settings.directory);
    text_add(&folder, "/../cache/");
    identity_add_host(&identity, &folder);
    SYS(mkdirat, AT_FDCWD, folder_path, 0777);
    for (const char *letter = folder_path; *letter; letter++)
        text_add(&pattern, *letter == '%' ? "%%" : (char[]){*letter, 0});
    text_add(&pattern, "/%p-");
    text_add_number(&pattern, clock_ns(CLOCK_REALTIME), 10);
    return pattern_text;
}

static void add_word(struct text *line, const char *option, const char *value, const char *suffix) {
    text_add(line, option);
    text_add(line, value);
    text_add(line, suffix);
    text_add_bytes(line, "", 1);
}

static void execute_valgrind(char **environment, char *command, struct text line, char **words) {
    size_t command_bytes = sys_read_file("/proc/self/cmdline", command, COMMAND_BYTES - 1);
    const char *options = setting(environment, "HPCSCOPE_VALGRIND_OPTIONS"), *output = output_pattern();
    if (!command_bytes || !options) return;
    add_word(&line, "", setting(environment, "HPCSCOPE_VALGRIND"), "");
    for (; *options; options++) text_add_bytes(&line, *options == ' ' ? "" : options, 1);
    text_add_bytes(&line, "", 1);
    add_word(&line, "--callgrind-out-file=", output, ".callgrind");
    add_word(&line, "--log-file=", output, ".log");
    add_word(&line, "--", "", "");
    add_word(&line, "", program_name(environment, command), "");
    size_t name_bytes = min_u64(strlen(command) + 1, command_bytes), count = 0;
    text_add_bytes(&line, command + name_bytes, command_bytes - name_bytes);
    for (char *word = line.data; word < line.data + line.length; word += strlen(word) + 1) words[count++] = word;
    SYS(execve, words[0], words, environment);
}

void enter_valgrind(char **environment) {
    char *entering = (char *)setting(environment, ENTERING);
    if (!entering || !*entering) return;
    if (!valgrind_is_running()) {
        size_t bytes = 2 * (size_t)COMMAND_BYTES + WORDS_BYTES;
        char *room = sys_allocate(bytes);
        if (!room) return;
        *entering = '1';
        struct text line = {room + COMMAND_BYTES, COMMAND_BYTES, 0};
        execute_valgrind(environment, room, line, (void *)(line.data + COMMAND_BYTES));
        SYS(munmap, room, bytes);
    }
    *entering = '0';
}
