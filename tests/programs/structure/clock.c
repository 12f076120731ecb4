// Spends its time in its own code, in the C library and in the vDSO.
#include <time.h>

__attribute__((noinline)) void watch_clock(void) {
    struct timespec now;
    while (clock() < CLOCKS_PER_SEC / 5)
        for (int i = 0; i < 10000; i++) clock_gettime(CLOCK_MONOTONIC, &now);
}

int main(void) {
    watch_clock();
    return 0;
}
