// Known loop nests. A comment `loop A/B` marks loop B inside loop A, and `in A/B` marks a statement of its body.
#include <stdio.h>
#include <stdlib.h>

#define KEPT __attribute__((noinline))
#define INLINED static inline __attribute__((always_inline))

volatile int sink;

KEPT void touch(int value) {
    sink = value; // in
}

KEPT __attribute__((cold)) void complain(int value) { fprintf(stderr, "odd value %d\n", value); }

KEPT __attribute__((noreturn)) void give_up(int value) {
    complain(value);
    exit(1);
}

KEPT void scale(float *restrict out, const float *restrict in, int count) {
    for (int i = 0; i < count; i++) { // loop scale
        out[i] += 3 * in[i];          // in scale
    }
}

KEPT double recurrence(const double *in, int count) {
    double value = 0;
    for (int i = 0; i < count; i++) {                // loop recurrence
        value = __builtin_fabs(value * 0.5 - in[i]); // in recurrence
    }
    return value;
}

KEPT void multiply(double *restrict c, const double *restrict a, const double *restrict b, long n) {
    for (long i = 0; i < n; i++) {                           // loop rows
        for (long k = 0; k < n; k++) {                       // loop rows/terms
            for (long j = 0; j < n; j++) {                   // loop rows/terms/columns
                c[i * n + j] += a[i * n + k] * b[k * n + j]; // in rows/terms/columns
            }
        }
    }
}

KEPT void siblings(int n) {
    for (int step = 0; step < n; step++) { // loop steps
        for (int i = 0; i < n; i++) {      // loop steps/first
            touch(i);                      // in steps/first
        }
        touch(-1);            // in steps
        while (sink > step) { // loop steps/second
            touch(sink / 2);  // in steps/second
        }
    }
    sink = 7; // in
}

KEPT int search(const int *values, int count, int wanted) {
    int i = 0;
    for (; i < count; i++) { // loop search
        if (values[i] < 0) continue;
        if (values[i] == wanted) break;
        touch(values[i]); // in search
    }
    do {
        touch(i);       // in retry
    } while (sink < i); // loop retry
    return i;
}

INLINED int twice(int value) {
    sink = 2 * value; // in sweeps/sweep
    return sink;
}

INLINED void sweep(int count) {
    for (int i = 0; i < count; i++) { // loop sweeps/sweep
        touch(twice(i));              // calls twice
    }
}

KEPT void sweeps(int count) {
    for (int pass = 0; pass < count; pass++) { // loop sweeps
        sweep(pass + sink);                    // calls sweep
    }
}

KEPT void interpret(const unsigned char *program, int count) {
    for (int i = 0; i < count; i++) { // loop interpret
        switch (program[i]) {
        case 0:
            sink += 3; // in interpret
            break;
        case 1:
            touch(sink); // in interpret
            break;
        case 2:
            for (int j = 0; j < i; j++) { // loop interpret/repeat
                touch(j);                 // in interpret/repeat
            }
            break;
        case 3:
            sink *= 5; // in interpret
            break;
        case 4:
            sink ^= 9; // in interpret
            break;
        case 5:
            complain(i); // in interpret
            break;
        case 6:
            sink >>= 1; // in interpret
            break;
        case 7:
            sink |= 64; // in interpret
            break;
        case 8:
            sink &= 85; // in interpret
            break;
        case 9:
            sink /= 7; // in interpret
            break;
        case 10:
            sink %= 11; // in interpret
            break;
        case 11:
            sink <<= 2; // in interpret
            break;
        default: break;
        }
    }
}

KEPT void rare(const int *values, int count) {
    for (int i = 0; i < count; i++) { // loop rare
        if (values[i] < 0) {
            complain(values[i]); // in rare
        }
        touch(i); // in rare
    }
}

KEPT void checks(int value) {
    if (value == 1) give_up(1); // in
    touch(value);               // in
    if (sink == 2) abort();     // in
    touch(value + 1);           // in
    if (sink == 3) give_up(3);  // in
}

int main(int count, char **arguments) {
    interpret((const unsigned char *)arguments[0], count);
    return 0;
}
