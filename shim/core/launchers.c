#include "core/launchers.h"

#include <fcntl.h>
#include <sys/auxv.h>

#include "cache/entering.h"
#include "core/forwarding.h"
#include "core/identity.h"
#include "core/settings.h"
#include "core/sys.h"
#include "format.h"

/* The first letter of a row of the table. */
enum { MAY_COUNT = '?', STARTED_US = '!', STALE = '-' };

/* Each row is "STATE,RANK,SIZE,PROOF,PROGRAM,...,:", where the three in the middle name variables. */
enum { RANK_FIELD = 1, SIZE_FIELD, PROOF_FIELD, PROGRAM_FIELDS };

#define FOR_EACH_ROW(row, table) for (char *row = table; *row; row = after(row, ':'))

static char *after(const char *position, char separator) {
    while (*position && *position++ != separator) continue;
    return (char *)position;
}

static const char *field(const char *row, int index) {
    while (index--) row = after(row, ',');
    return row;
}

static size_t field_bytes(const char *start) {
    size_t bytes = 0;
    while (start[bytes] && start[bytes] != ',') bytes++;
    return bytes;
}

static const char *variable(char **environment, const char *row, int index) {
    const char *name = field(row, index);
    return setting_named(environment, name, field_bytes(name));
}

/* -1 if it is unset or no number. */
static int32_t variable_number(char **environment, const char *row, int index) {
    const char *value = variable(environment, row, index);
    return value && *value >= '0' && *value <= '9' ? (int32_t)(text_take_number(&value) & INT32_MAX) : -1;
}

static const char *base_name(const char *path) {
    for (const char *letter = path; *letter; letter++)
        if (*letter == '/') path = letter + 1;
    return path;
}

/* Python goes by the name of its script or module. */
static const char *program_name(void) {
    static char arguments[PATH_MAX];
    const char *path = (const char *)getauxval(AT_EXECFN), *name = base_name(path ? path : "");
    if (!text_after(name, "python", strlen("python"))) return name;
    const char *end = arguments + sys_read_file("/proc/self/cmdline", arguments, sizeof arguments - 1);
    for (const char *word = arguments + strlen(arguments) + 1; word < end; word += strlen(word) + 1)
        if (*word != '-') return base_name(word);
    return name;
}

static bool lists_program(const char *row, const char *name) {
    for (const char *listed = field(row, PROGRAM_FIELDS); *listed && *listed != ':'; listed = after(listed, ',')) {
        const char *rest = text_after(name, listed, field_bytes(listed));
        if (rest && !*rest) return true;
    }
    return false;
}

/* If this is a launcher, the variables of those further out say nothing about what it starts. */
static bool enter_launcher(char **environment, char *table) {
    const char *name = program_name();
    bool is_launcher = false;
    FOR_EACH_ROW(row, table) is_launcher |= lists_program(row, name);
    if (!is_launcher) return false;
    FOR_EACH_ROW(row, table) {
        *row = variable(environment, row, PROOF_FIELD) ? STALE : MAY_COUNT;
        if (!lists_program(row, name)) continue;
        *row = STARTED_US;
        forward_settings(environment, field(row, RANK_FIELD));
    }
    return true;
}

/* Returns false for what a launcher starts beside its ranks, such as ssh. */
static bool read_rank(char **environment, char *table) {
    bool under_launcher = false;
    FOR_EACH_ROW(row, table) {
        under_launcher |= *row == STARTED_US;
        if (*row == STALE || !variable(environment, row, PROOF_FIELD)) continue;
        settings.rank = variable_number(environment, row, RANK_FIELD);
        if (settings.rank < 0) continue;
        int32_t size = variable_number(environment, row, SIZE_FIELD);
        settings.job_size = size > settings.rank ? (uint32_t)size : 0;
        return true;
    }
    return !under_launcher;
}

/* As `_chosen` in analysis/diagnosis/ranks.py. */
static bool is_chosen(char **environment, uint64_t rank) {
    const char *fraction = setting(environment, "HPCSCOPE_FRACTION"), *spans = setting(environment, "HPCSCOPE_RANKS");
    if (fraction) {
        uint64_t part = text_take_number(&fraction), whole = text_take_number(&fraction);
        return !whole || rank * part % whole < part;
    }
    while (spans && *spans) {
        uint64_t first = text_take_number(&spans), last = text_take_number(&spans);
        if (first <= rank && rank <= last) return true;
    }
    return !spans;
}

static void add_own_path(struct text *path, const char *prefix, const char *separator) {
    struct identity identity = identity_of_process();
    text_add(path, prefix);
    text_add(path, separator);
    identity_add_file_name(&identity, path);
}

/* Before its exec, this process may have been measured: usually just a shell's fork, which is of no interest. */
static void withdraw_file(void) {
    enum { WORTH_KEEPING_NS = NS_PER_SECOND / 4 };
    static char final_path[PATH_MAX + NAME_MAX], scratch_path[PATH_MAX + NAME_MAX];
    struct text final = TEXT_IN(final_path), scratch = TEXT_IN(scratch_path);
    add_own_path(&final, settings.directory, "/");
    long descriptor = SYS(openat, AT_FDCWD, final_path, O_RDWR | O_CLOEXEC);
    if (descriptor < 0) return;
    struct hs_file_header header = {0};
    SYS(pread64, descriptor, &header, sizeof header, 0);
    uint64_t pyrun_ns = header.pid == settings.launcher_pid ? settings.launcher_cpu_ns : 0;
    if (settings.simulated || header.cpu_charged_ns > pyrun_ns + WORTH_KEEPING_NS) {
        header.ending = HS_ENDING_EXIT;
        header.exit_status = -1;
        SYS(pwrite64, descriptor, &header, sizeof header, 0);
    } else {
        SYS(unlinkat, AT_FDCWD, final_path, 0);
        add_own_path(&scratch, settings.scratch, "");
        if (settings.scratch[0]) SYS(unlinkat, AT_FDCWD, scratch_path, 0);
    }
    SYS(close, descriptor);
}

bool launchers_admit(char **environment) {
    settings.rank = -1;
    char *table = (char *)setting(environment, "HPCSCOPE_LAUNCHERS");
    if (!table) return true;
    bool admitted = !enter_launcher(environment, table) && read_rank(environment, table) &&
                    (settings.rank < 0 || is_chosen(environment, (uint64_t)settings.rank)) &&
                    !(settings.simulated && is_left_unsimulated(environment));
    if (!admitted) withdraw_file();
    /* One rank speaks for the job: the lowest that is measured. */
    settings.quiet |= settings.rank > (int64_t)setting_number(environment, "HPCSCOPE_RANKS");
    return admitted;
}
