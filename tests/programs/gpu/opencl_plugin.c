/* With -DPLUGIN, a library that uses OpenCL and cleans up as it is unloaded. Otherwise a program that knows no OpenCL,
 * and loads the library for itself alone, as Python does its modules. */
#ifdef PLUGIN
#include "opencl_setup.h"

static cl_command_queue queue;

void compute(void) {
    open_context();
    CHECK(clEnqueueReadBuffer(queue = new_queue(0), new_buffer(), CL_TRUE, 0, 123, host, NO_EVENTS));
}

__attribute__((destructor)) static void clean_up(void) { CHECK(clReleaseCommandQueue(queue)); }
#else
#include <dlfcn.h>
#include <stddef.h>

int main(int count, char **arguments) {
    void *plugin = count == 2 ? dlopen(arguments[1], RTLD_NOW | RTLD_LOCAL) : NULL;
    if (!plugin) return 2;
    ((void (*)(void))dlsym(plugin, "compute"))();
    return dlclose(plugin);
}
#endif
