/* Has no OpenMP of its own. Runs `callers` in each plug-in, and says whether it can see a runtime. */
#include <dlfcn.h>

#include "../shim/work.h"

extern void GOMP_parallel(void) __attribute__((weak));

FRAME void run_plugin(const char *path) {
    void *plugin = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!plugin) exit(1);
    ((void (*)(void))dlsym(plugin, "callers"))();
}

int main(int count, char **arguments) {
    for (int i = 1; i < count; i++) run_plugin(arguments[i]);
    printf("%d %d %d\n", !!GOMP_parallel, !!dlsym(RTLD_DEFAULT, "GOMP_parallel"),
           !!dlsym(RTLD_DEFAULT, "ompt_start_tool"));
    return 0;
}
