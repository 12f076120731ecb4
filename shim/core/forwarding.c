#include "core/forwarding.h"

#include <fcntl.h>

#include "core/settings.h"
#include "core/sys.h"
#include "core/text.h"

enum { BUFFER_BYTES = 65536 };

#define STARTS_WITH(string, prefix) text_after(string, prefix, strlen(prefix))
#define SPARE "HPCSCOPE_SPARE_"
#define ENV_LIST "mca_base_env_list"
#define OPEN_MPI_FILE "/../openmpi.conf"

static bool contains(const char *string, const char *part) {
    for (; string && *string; string++)
        if (STARTS_WITH(string, part)) return true;
    return false;
}

/* Room that is never given back. Without memory, what is added is lost. */
static struct text new_text(void) {
    static char nothing[1];
    char *data = sys_allocate(BUFFER_BYTES);
    return data ? (struct text){data, BUFFER_BYTES, 0} : TEXT_IN(nothing);
}

static bool is_ours(char **environment, const char *entry) {
    const char *preload = setting(environment, "LD_PRELOAD");
    if (STARTS_WITH(entry, "LD_LIBRARY_PATH=")) return preload && STARTS_WITH(preload, "libhpcscope");
    return (STARTS_WITH(entry, "HPCSCOPE_") && !STARTS_WITH(entry, SPARE)) || STARTS_WITH(entry, "LD_PRELOAD=") ||
           STARTS_WITH(entry, "CUDA_INJECTION64_PATH=") || STARTS_WITH(entry, "NVTX_INJECTION64_PATH=");
}

/* The names of the variables that a rank needs. */
static const char *names(char **environment, const char *separator) {
    struct text list = new_text();
    for (char **entry = environment; *entry; entry++) {
        if (!is_ours(environment, *entry)) continue;
        if (list.length) text_add(&list, separator);
        for (const char *letter = *entry; *letter && *letter != '='; letter++) text_add_bytes(&list, letter, 1);
    }
    return list.data;
}

/* The environment cannot grow this early, so pyrun leaves spare entries in it. */
static char **slot_for(char **environment, const char *name) {
    char **spare = NULL;
    for (char **entry = environment; *entry; entry++) {
        const char *rest = STARTS_WITH(*entry, name);
        if (rest && *rest == '=') return entry;
        if (STARTS_WITH(*entry, SPARE)) spare = entry;
    }
    return spare;
}

static void set_list(char **environment, const char *name, const char *start, const char *separator, const char *end) {
    char **slot = slot_for(environment, name);
    struct text entry = new_text();
    const char *parts[] = {name, "=", start, *start ? separator : "", end};
    for (size_t i = 0; i < COUNT(parts); i++) text_add(&entry, parts[i]);
    if (slot && entry.length && entry.length + 1 < entry.capacity) *slot = entry.data;
}

/* Adds our names to a list of variables, unless a launcher further out has. */
static void extend(char **environment, const char *name, const char *start, const char *separator) {
    if (!contains(start, "HPCSCOPE_DIRECTORY"))
        set_list(environment, name, start, separator, names(environment, separator));
}

static const char *setting_or(char **environment, const char *name, const char *otherwise) {
    const char *value = setting(environment, name);
    return value ? value : otherwise;
}

static bool file_sets_env_list(const char *folder, const char *name) {
    struct text path = new_text(), contents = new_text();
    text_add(&path, folder);
    text_add(&path, name);
    size_t bytes = sys_read_file(path.data, contents.data, contents.capacity - 1);
    bool in_comment = false;
    for (size_t i = 0; i < bytes; i++) {
        if (contents.data[i] == '#' || contents.data[i] == '\n') in_comment = contents.data[i] == '#';
        if (!in_comment && STARTS_WITH(contents.data + i, ENV_LIST)) return true;
    }
    return false;
}

static bool env_list_is_set_elsewhere(char **environment) {
    struct text folder = new_text();
    long bytes = SYS(readlinkat, AT_FDCWD, "/proc/self/exe", folder.data, folder.capacity - 1);
    while (bytes > 0 && folder.data[--bytes] != '/') folder.data[bytes] = 0;
    return file_sets_env_list("/proc/self", "/cmdline") ||
           file_sets_env_list(setting_or(environment, "HOME", ""), "/.openmpi/mca-params.conf") ||
           file_sets_env_list(folder.data, "../etc/openmpi-mca-params.conf") ||
           file_sets_env_list("/etc/openmpi", "/openmpi-mca-params.conf");
}

/* Renaming it into place lets several launchers do this at once. */
static bool write_options(char **environment, const char *path) {
    struct text options = new_text(), part = new_text();
    text_add(&options, "-x ");
    text_add(&options, names(environment, "\n-x "));
    text_add(&options, "\n");
    text_add(&part, path);
    text_add_number(&part, hash_mix(now_ns(), (uint64_t)SYS(getpid)), 16);
    long descriptor = SYS(openat, AT_FDCWD, part.data, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (descriptor < 0) return false;
    bool written = SYS(write, descriptor, options.data, options.length) == (long)options.length;
    written &= SYS(close, descriptor) == 0;
    if (written && SYS(renameat, AT_FDCWD, part.data, AT_FDCWD, path) == 0) return true;
    SYS(unlinkat, AT_FDCWD, part.data, 0);
    return false;
}

/* Open MPI puts the path in a list, and that between double quotes for a remote shell. */
static bool survives_quoting(const char *path) {
    for (const char *special = ",:\"$`\\!\n"; *special; special++)
        if (contains(path, (char[]){*special, 0})) return false;
    return true;
}

/* Version 4 has two ways, a list and -x options, and refuses to start if both are used. So we follow the user's. */
static void forward_in_open_mpi_4(char **environment) {
    static const char files_variable[] = "OMPI_MCA_mca_base_envar_file_prefix";
    const char *list = setting(environment, "OMPI_MCA_" ENV_LIST), *files = setting_or(environment, files_variable, "");
    if (list) {
        extend(environment, "OMPI_MCA_" ENV_LIST, list,
               setting_or(environment, "OMPI_MCA_" ENV_LIST "_delimiter", ";"));
        return;
    }
    struct text path = new_text();
    text_add(&path, settings.directory);
    text_add(&path, OPEN_MPI_FILE);
    if (contains(files, path.data) || !survives_quoting(path.data) || env_list_is_set_elsewhere(environment)) return;
    if (write_options(environment, path.data)) set_list(environment, files_variable, files, ",", path.data);
}

void forward_settings(char **environment, const char *rank_variable) {
    if (STARTS_WITH(rank_variable, "OMPI_")) {
        static const char harvested[] = "PMIX_MCA_pmdl_ompi_include_envars"; /* by version 5 */
        extend(environment, harvested, setting_or(environment, harvested, "OMPI_*,OPAL_*"), ",");
        forward_in_open_mpi_4(environment);
    } else if (STARTS_WITH(rank_variable, "SLURM_")) {
        /* sbatch --export sets this, for each srun in its script. */
        const char *exported = setting_or(environment, "SLURM_EXPORT_ENV", "ALL");
        if (!STARTS_WITH(exported, "ALL"))
            extend(environment, "SLURM_EXPORT_ENV", STARTS_WITH(exported, "NONE") ? "" : exported, ",");
    }
}
