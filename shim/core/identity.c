#include "core/identity.h"

#include <fcntl.h>
#include <sys/utsname.h>

#include "core/sys.h"

static uint64_t read_birth_ticks(const char *path) {
    enum { SPACES_FROM_NAME_TO_START_TIME = 20 };
    char line[512];
    size_t length = sys_read_file(path, line, sizeof line - 1);
    line[length] = 0;
    /* The name, in parentheses, may itself hold spaces and parentheses. */
    const char *field = line + length;
    while (field > line && *field != ')') field--;
    for (int spaces = 0; *field && spaces < SPACES_FROM_NAME_TO_START_TIME; field++) spaces += *field == ' ';
    return text_take_number(&field);
}

static uint64_t read_pid_namespace(void) {
    char link[32] = {0};
    SYS(readlinkat, AT_FDCWD, "/proc/self/ns/pid", link, sizeof link - 1);
    const char *number = link + strlen("pid:[");
    return text_take_number(&number);
}

static struct identity identity_of(long pid, const char *status_path) {
    struct identity identity = {
        .pid = (int32_t)pid,
        .birth_ticks = read_birth_ticks(status_path),
        .pid_namespace = read_pid_namespace(),
    };
    struct utsname names = {0};
    SYS(uname, &names);
    memcpy(identity.host, names.nodename, sizeof identity.host - 1);
    return identity;
}

struct identity identity_of_process(void) {
    return identity_of(SYS(getpid), "/proc/self/stat");
}

struct identity identity_of_parent(void) {
    long pid = SYS(getppid);
    char path[32];
    struct text text = TEXT_IN(path);
    text_add(&text, "/proc/");
    text_add_number(&text, (uint64_t)pid, 10);
    text_add(&text, "/stat");
    return identity_of(pid, path);
}

void identity_add_host(const struct identity *identity, struct text *text) {
    for (const char *letter = identity->host; *letter; letter++) text_add_bytes(text, *letter == '/' ? "_" : letter, 1);
}

void identity_add_file_name(const struct identity *identity, struct text *text) {
    identity_add_host(identity, text);
    text_add(text, "-");
    text_add_number(text, (uint64_t)identity->pid, 10);
    text_add(text, "-");
    text_add_number(text, identity->pid_namespace, 16);
    /* Without a birth time, a new file after exec is better than two processes in one. */
    text_add_number(text, identity->birth_ticks ? identity->birth_ticks : now_ns(), 16);
    text_add(text, ".hpcs");
}
