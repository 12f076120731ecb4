/* The calls that end a program without running exit handlers. All may run in a signal handler or a child of vfork. */
#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/process.h"
#include "core/real.h"
#include "core/versions.h"

#define EXITS(name)                                                                                                    \
    WRAPS(name);                                                                                                       \
    EXPORT void name(int status) {                                                                                     \
        process_ends(HS_ENDING_EXIT, status & 0xff);                                                                   \
        REAL(name)(status);                                                                                            \
        __builtin_unreachable();                                                                                       \
    }

EXITS(_exit)
EXITS(_Exit)

/* Makes a call that does not return in this process, unless it fails. */
#define ENDS_PROGRAM(ending, call)                                                                                     \
    ({                                                                                                                 \
        process_ends(ending, 0);                                                                                       \
        int result = call;                                                                                             \
        process_goes_on(ending);                                                                                       \
        result;                                                                                                        \
    })

WRAPS(daemon);

GLIBC_WRAPPER(int, daemon, int keep_directory, int keep_files) {
    return ENDS_PROGRAM(HS_ENDING_EXIT, REAL(daemon)(keep_directory, keep_files));
}

#define EXECS(name, parameters, arguments)                                                                             \
    WRAPS(name);                                                                                                       \
    EXPORT int name parameters { return ENDS_PROGRAM(HS_ENDING_EXEC, REAL(name) arguments); }

typedef char *const strings[];

EXECS(execv, (const char *path, strings argv), (path, argv))
EXECS(execvp, (const char *name, strings argv), (name, argv))
EXECS(execve, (const char *path, strings argv, strings envp), (path, argv, envp))
EXECS(execvpe, (const char *name, strings argv, strings envp), (name, argv, envp))
EXECS(fexecve, (int file, strings argv, strings envp), (file, argv, envp))
#if __GLIBC_PREREQ(2, 34)
EXECS(execveat, (int folder, const char *path, strings argv, strings envp, int flags),
      (folder, path, argv, envp, flags))
#endif

enum list_form { WITH_PATH, WITH_SEARCH, WITH_ENVIRONMENT };

static int exec_list(enum list_form form, const char *path, const char *first, va_list *rest) {
    size_t count = 0;
    va_list counted;
    va_copy(counted, *rest);
    for (const char *argument = first; argument; argument = va_arg(counted, const char *)) count++;
    va_end(counted);

    char *arguments[count + 1];
    arguments[0] = (char *)first;
    for (size_t i = 1; i <= count; i++) arguments[i] = va_arg(*rest, char *);
    if (form == WITH_SEARCH) return execvp(path, arguments);
    return execve(path, arguments, form == WITH_ENVIRONMENT ? va_arg(*rest, char **) : environ);
}

#define EXECS_LIST(name, form)                                                                                         \
    EXPORT int name(const char *path, const char *first, ...) {                                                        \
        va_list rest;                                                                                                  \
        va_start(rest, first);                                                                                         \
        int result = exec_list(form, path, first, &rest);                                                              \
        va_end(rest);                                                                                                  \
        return result;                                                                                                 \
    }

EXECS_LIST(execl, WITH_PATH)
EXECS_LIST(execlp, WITH_SEARCH)
EXECS_LIST(execle, WITH_ENVIRONMENT)
