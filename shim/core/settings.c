#include "core/settings.h"

#include "cache/entering.h"
#include "core/launchers.h"
#include "core/text.h"

struct settings settings;

const char *setting_named(char **environment, const char *name, size_t name_bytes) {
    for (char **entry = environment; *entry; entry++) {
        const char *rest = text_after(*entry, name, name_bytes);
        if (rest && *rest == '=') return rest + 1;
    }
    return NULL;
}

const char *setting(char **environment, const char *name) { return setting_named(environment, name, strlen(name)); }

uint64_t setting_number(char **environment, const char *name) {
    const char *value = setting(environment, name);
    return value ? text_take_number(&value) : 0;
}

bool settings_read(char **environment) {
    const char *directory = setting(environment, "HPCSCOPE_DIRECTORY");
    if (!directory || directory[0] != '/' || is_entering_valgrind(environment)) return false;
    struct text text = TEXT_IN(settings.directory);
    text_add(&text, directory);

    const char *scratch = setting(environment, "HPCSCOPE_SCRATCH");
    text = TEXT_IN(settings.scratch);
    text_add(&text, scratch ? scratch : "");

    settings.most_bytes = setting_number(environment, "HPCSCOPE_MOST_BYTES");
    settings.start_epoch_ns = setting_number(environment, "HPCSCOPE_START_NS");
    settings.end_epoch_ns = setting_number(environment, "HPCSCOPE_END_NS");
    settings.start_paused = setting(environment, "HPCSCOPE_PAUSED");
    settings.trace = setting(environment, "HPCSCOPE_TRACE");
    settings.keep_recursion = setting(environment, "HPCSCOPE_KEEP_RECURSION");
    settings.quiet = setting(environment, "HPCSCOPE_QUIET");
    settings.simulated = setting(environment, "HPCSCOPE_VALGRIND");
    const char *launcher = setting(environment, "HPCSCOPE_LAUNCHER");
    if (launcher) {
        settings.launcher_pid = (int32_t)text_take_number(&launcher);
        settings.launcher_cpu_ns = text_take_number(&launcher);
    }
    return launchers_admit(environment);
}
