/* What the Python programs call through ctypes. */
#include <time.h>

static double cpu_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

void c_work(int milliseconds) {
    for (double end = cpu_seconds() + milliseconds / 1e3; cpu_seconds() < end;)
        for (volatile int i = 0; i < 20000; i++) {
        }
}

int c_calls_back(void (*function)(void)) {
    function();
    return 1;
}
