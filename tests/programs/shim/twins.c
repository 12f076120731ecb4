/* Sleeps in one function through two callers in turn, three times as long through the second. Their stacks differ in
 * one word only. Prints the seconds spent in each. */
#include "work.h"

#include <unistd.h>

static volatile useconds_t length;

FRAME static void rest(void) { usleep(length); }
FRAME static void first(void) { rest(); }
FRAME static void second(void) { rest(); }

int main(void) {
    static void (*volatile callers[])(void) = {first, second};
    double seconds[2] = {0};
    for (int i = 0; i < 200; i++) {
        double began = seconds_on(CLOCK_MONOTONIC);
        length = i % 2 ? 3000 : 1000;
        callers[i % 2]();
        seconds[i % 2] += seconds_on(CLOCK_MONOTONIC) - began;
    }
    printf("first %f\nsecond %f\n", seconds[0], seconds[1]);
}
