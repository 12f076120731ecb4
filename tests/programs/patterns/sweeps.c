// Goes over each of three arrays again and again. Their sizes are the arguments, in KiB.
#include <stdio.h>
#include <stdlib.h>

enum { KIB_READ = 8192 };

#define SWEEP(name)                                                                                                    \
    __attribute__((noinline)) double name(int kib) {                                                                   \
        int count = kib * 1024 / (int)sizeof(double);                                                                  \
        double *values = calloc(count, sizeof(double)), sum = 0;                                                       \
        for (int pass = 0; values && pass < KIB_READ / kib; pass++) {                                                  \
            values[pass % count] = kib + __LINE__;                                                                     \
            for (int i = 0; i < count; i++) sum += values[i];                                                          \
        }                                                                                                              \
        free(values);                                                                                                  \
        return sum;                                                                                                    \
    }

SWEEP(fitting)
SWEEP(just_beyond)
SWEEP(far_beyond)

int main(int argc, char **argv) {
    if (argc != 4) return 2;
    printf("%g\n", fitting(atoi(argv[1])) + just_beyond(atoi(argv[2])) + far_beyond(atoi(argv[3])));
}
