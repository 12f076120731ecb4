/* Embeds Python: linked with it, or with -DLOADED, from the library that the argument names, which it loads twice. */
#include <dlfcn.h>
#include <stddef.h>

#include "native.c" /* NOLINT(bugprone-suspicious-include) */

static const char script[] = "import time\n"
                             "def scripted():\n"
                             "    end = time.thread_time() + 0.1\n"
                             "    while time.thread_time() < end: sum(range(10000))\n"
#ifndef LOADED
                             "    __import__('ctypes').CDLL(None).c_work(100)\n"
#endif
                             "scripted()\n";

#ifdef LOADED
#define PYTHON(name) ((int (*)())dlsym(library, #name))
#else
#define PYTHON(name) name
void Py_Initialize(void);
int PyRun_SimpleString(const char *text);
int Py_FinalizeEx(void);
extern char PyCode_Type[];
#endif

__attribute__((noinline)) static int host_runs_script(void *library, const char *text) {
    (void)library;
    PYTHON(Py_Initialize)();
    return PYTHON(PyRun_SimpleString)(text) || PYTHON(Py_FinalizeEx)();
}

int main(int count, char **arguments) {
    (void)count, (void)arguments;
#ifdef LOADED
    for (int round = 0; round < 2; round++) {
        void *library = dlopen(arguments[1], RTLD_NOW | RTLD_GLOBAL);
        if (!library || host_runs_script(library, script) || dlclose(library)) return 1;
        c_work(50);
    }
#else
    /* Naming the type gives the executable its own copy. */
    (void)*(volatile char *)PyCode_Type;
    if (host_runs_script(NULL, script)) return 1;
    c_work(100);
#endif
    return 0;
}
