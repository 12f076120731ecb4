/* Has a library whose own variables and functions bear the names of libc's.
 * A profiler's wrappers come before that library, and must not be taken for them. */
#ifdef CASE_LIB
int accept, daemon;
double signal[4];

double splice(double left, double right) { return left + right; }

double plugin_run(double value) {
    accept += 2;
    daemon += 3;
    signal[1] = value;
    return splice(signal[1], accept * daemon);
}
#else
#include "case.h"
#include <dlfcn.h>

CASE_WORK uint64_t case_work(uint64_t value) { return spin(value, 200000); }

int main(void) {
    /* Preloaded last, the library comes before libc, as it does when a program is linked with it. */
    if (!getenv("CASE_RESTARTED")) {
        char self[4096] = {0}, preload[16384];
        CHECK(readlink("/proc/self/exe", self, sizeof self - 1) > 0);
        snprintf(preload, sizeof preload, "%s:libcase1.so", getenv("LD_PRELOAD") ? getenv("LD_PRELOAD") : "");
        CHECK(setenv("LD_PRELOAD", preload, 1) == 0 && setenv("CASE_RESTARTED", "1", 1) == 0);
        execl(self, self, NULL);
    }
    double (*run)(double) = (double (*)(double))dlsym(RTLD_DEFAULT, "plugin_run");
    CHECK(run != NULL);
    printf("%g\n", run(1.5));
    return done(case_work(1));
}
#endif
