#include "calls/verdicts.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "calls/hooks.h"
#include "calls/spawn.h"
#include "core/definitions.h"
#include "core/image.h"
#include "core/settings.h"
#include "core/text.h"

#pragma weak hpcscope_excluded_functions

enum { MOST_MODULES = 4096, MOST_BUILD_ID_BYTES = 64, LONGEST_WAIT_SECONDS = 300, POLL_NS = 20000000 };

struct verdicts {
    const uint64_t *excluded;
    size_t count;
    uint64_t ending; /* 0 until they are known; set last */
    bool has_noted;
};

static struct {
    char python[PATH_MAX], import_path[16 * PATH_MAX];
    struct verdicts of_module[MOST_MODULES + 1];
    uint32_t generation;
    struct excluded_functions excluded;
} * judging;

void verdicts_configure(char **environment) {
    const char *python = setting(environment, "HPCSCOPE_FILTER_PYTHON");
    const char *import_path = setting(environment, "HPCSCOPE_FILTER_IMPORTS");
    if (!python || !import_path || !(judging = sys_allocate(sizeof *judging))) return;
    text_add(&(struct text){judging->python, PATH_MAX, 0}, python);
    text_add(&(struct text){judging->import_path, sizeof judging->import_path, 0}, import_path);
    judging->generation = LOAD(modules_generation);
    spawn_configure(environment);
    if (&hpcscope_excluded_functions) hpcscope_excluded_functions = &judging->excluded;
}

/* A new library may lie where one was unloaded. */
void verdicts_check_modules(void) {
    uint32_t generation = LOAD(modules_generation);
    if (!judging || judging->generation == generation) return;
    judging->generation = generation;
    for (size_t index = 0; index < COUNT(judging->excluded.slots); index++)
        if (LOAD(judging->excluded.slots[index])) STORE(judging->excluded.slots[index], 0);
}

static bool is_ending(uint64_t word) { return word >= HS_VERDICTS_WHOLE && word <= HS_VERDICTS_FAILED; }

/* Its `ending` stays 0 while the file is not finished. It is opened anew each time, or NFS would not look. */
static struct verdicts read_verdicts(const char *path) {
    struct verdicts found = {0};
    long file = SYS(openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    if (file < 0) return (struct verdicts){.ending = HS_VERDICTS_FAILED};
    long bytes = SYS(lseek, file, 0, SEEK_END), word_bytes = sizeof(uint64_t);
    uint64_t last = 0;
    if (bytes >= word_bytes && SYS(pread64, file, &last, word_bytes, bytes - word_bytes) > 0 && is_ending(last)) {
        uint64_t *words = last == HS_VERDICTS_FAILED ? NULL : sys_allocate((size_t)bytes);
        found.ending = HS_VERDICTS_FAILED;
        if (words && SYS(pread64, file, words, bytes, 0) == bytes)
            found = (struct verdicts){words, (size_t)(bytes / word_bytes) - 1, last, false};
    }
    SYS(close, file);
    return found;
}

/* The name of a module's file of verdicts, the same on every host. */
static uint64_t identity(const struct module *module, const char *path, struct text *build_id) {
    uint8_t bytes[MOST_BUILD_ID_BYTES];
    size_t count = image_build_id(module, bytes, sizeof bytes);
    for (size_t index = 0; index < 2 * count; index++)
        text_add_number(build_id, bytes[index / 2] >> (index % 2 ? 0 : 4) & 15, 16);
    uint64_t hash = 0;
    for (const char *letter = count ? build_id->data : path; *letter; letter++) hash = hash_mix(hash, (uint8_t)*letter);
    /* A stripped copy has the same build id, but not the same size. */
    struct stat file = {0};
    SYS(newfstatat, AT_FDCWD, path, &file, 0);
    return hash_mix(hash_mix(hash, (uint64_t)file.st_size), count ? 0 : timespec_ns(file.st_mtim));
}

/* Whoever creates the file has it filled in, and the others wait. */
static struct verdicts fetch(const struct module *module) {
    char binary[PATH_MAX], answer[PATH_MAX], digits[2 * MOST_BUILD_ID_BYTES + 1];
    binary[min_u64(image_path(module, binary), PATH_MAX - 1)] = 0;
    struct text path = TEXT_IN(answer), build_id = TEXT_IN(digits);
    text_add(&path, settings.directory);
    text_add(&path, "/../filter/");
    text_add_number(&path, identity(module, binary, &build_id), 16);

    long file = SYS(openat, AT_FDCWD, answer, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (file >= 0) {
        SYS(close, file);
        const char *program = "import sys; sys.path[:] = sys.argv.pop(1).split(':');"
                              "from hpcscope.structure.verdicts import main; main()";
        const char *command[] = {judging->python, "-Pc", program, judging->import_path, binary, digits, answer, NULL};
        char errors[PATH_MAX];
        path = TEXT_IN(errors);
        text_add(&path, settings.directory);
        text_add(&path, "/../filter/errors.txt");
        spawn_and_wait(command, errors, LONGEST_WAIT_SECONDS);
        struct verdicts found = read_verdicts(answer);
        if (found.ending) return found;
        file = SYS(openat, AT_FDCWD, answer, O_WRONLY | O_TRUNC | O_CLOEXEC);
        if (file >= 0) {
            SYS(write, file, &(uint64_t){HS_VERDICTS_FAILED}, sizeof(uint64_t));
            SYS(close, file);
        }
    } else if (file == -EEXIST) {
        for (uint64_t end = now_ns() + (uint64_t)LONGEST_WAIT_SECONDS * NS_PER_SECOND; now_ns() < end;) {
            struct verdicts found = read_verdicts(answer);
            if (found.ending) return found;
            SYS(nanosleep, &(struct timespec){.tv_nsec = POLL_NS}, NULL);
        }
    }
    return (struct verdicts){.ending = HS_VERDICTS_FAILED};
}

static void note_shortfall(const struct module *module, uint64_t ending) {
    char binary[PATH_MAX], line[PATH_MAX];
    binary[min_u64(image_path(module, binary), PATH_MAX - 1)] = 0;
    struct text text = TEXT_IN(line);
    bool lacks_files = ending == HS_VERDICTS_WITHOUT_FILES, lacks_names = ending == HS_VERDICTS_WITHOUT_NAMES;
    text_add(&text, lacks_files ? "the filter's rules for files were" : "the filter was");
    text_add(&text, lacks_names ? " applied only to the exported functions of " : " not applied to ");
    text_add(&text, binary);
    text_add(&text, lacks_files   ? ", which has no debug information; build it with -g"
                    : lacks_names ? ", which is stripped; leave its symbols in"
                                  : "; see filter/errors.txt in the measurement directory, and check that pyrun's "
                                    "Python runs on this node");
    add_note(line, 0);
}

static struct module *module_of(uintptr_t address) {
    struct module *module = module_at(address, &(bool){false});
    return module && module->number <= MOST_MODULES ? module : NULL;
}

bool verdict_is_ready(uintptr_t function) {
    const struct module *module = judging ? module_of(function) : NULL;
    return !module || LOAD(judging->of_module[module->number].ending);
}

static bool holds(const struct verdicts *verdicts, uint64_t address) {
    size_t low = 0;
    for (size_t high = verdicts->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (verdicts->excluded[middle] < address)
            low = middle + 1;
        else
            high = middle;
    }
    return low < verdicts->count && verdicts->excluded[low] == address;
}

static void tell_hooks(uintptr_t function) {
    for (int attempt = 0; attempt < EXCLUDED_PROBES; attempt++) {
        uintptr_t *slot = excluded_slot(&judging->excluded, function), found = 0;
        if (__atomic_compare_exchange_n(slot, &found, function, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED) ||
            found == function)
            return;
    }
}

bool verdict_excludes(uintptr_t function, uintptr_t pc) {
    const struct module *module = judging ? module_of(function) : NULL;
    if (!module) return false;
    struct verdicts *verdicts = &judging->of_module[module->number];
    if (!LOAD(verdicts->ending)) {
        /* Threads that race here all read the same file. */
        struct verdicts found = fetch(module);
        if (found.excluded) {
            STORE(verdicts->excluded, found.excluded);
            STORE(verdicts->count, found.count);
        }
        STORE(verdicts->ending, found.ending);
    }
    /* An inlined function may be another library's, such as libstdc++'s. That is stripped, but exports it. */
    uint64_t ending = LOAD(verdicts->ending);
    bool falls_short = ending == HS_VERDICTS_FAILED || (ending != HS_VERDICTS_WHOLE && module_of(pc) == module);
    if (falls_short && !__atomic_exchange_n(&verdicts->has_noted, true, __ATOMIC_RELAXED))
        note_shortfall(module, ending);
    if (!holds(verdicts, function - module->bias)) return false;
    tell_hooks(function);
    return true;
}
