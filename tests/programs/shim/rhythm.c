/* Alternates between two functions in step with the clock: a quarter of each period in one, the rest in the other. */
#include "work.h"

FRAME void quarter(double until) {
    while (seconds_on(CLOCK_MONOTONIC) < until) spin(200);
}

FRAME void rest(double until) {
    while (seconds_on(CLOCK_MONOTONIC) < until) spin(201);
}

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    double period = atof(argv[1]), next = seconds_on(CLOCK_MONOTONIC);
    FOR_SECONDS(atof(argv[2])) {
        for (int i = 0; i < 10; i++, next += period) {
            quarter(next + period / 4);
            rest(next + period);
        }
    }
}
