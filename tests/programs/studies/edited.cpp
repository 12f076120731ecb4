// Each piece allocates a number of bytes of its own, so a comparison that pairs the wrong ones shows it exactly.
// Lines that end in "later" are left out of the first build, and those that end in "earlier" out of the second.
#include <cstdlib>

#define TAKE(bytes) free(kept = malloc(bytes))
#define CALLED __attribute__((noinline))

void *volatile kept;
volatile int rounds = 10;
void elsewhere();

CALLED static void fresh() { // later
    TAKE(1900);              // later
} // later

CALLED static void dropped() { // earlier
    TAKE(7);                   // earlier
} // earlier

CALLED static void helper() { TAKE(100); }

CALLED void scale(long) { // later
    TAKE(23000);          // later
} // later
CALLED void scale(int) { TAKE(200); }
CALLED void scale(double) { TAKE(300); }

CALLED static void cloned(int bytes, int unused) { TAKE(bytes); }

CALLED // earlier
    static void
    small() {
    TAKE(500);
}

CALLED static void sweeps() {
    for (int i = 0; i < rounds; i++) { // later
        TAKE(2900);                    // later
    }                                  // later
    for (int i = 0; i < rounds; i++) {
        TAKE(60);
    }
    for (int i = 0; i < rounds; i++) {
        TAKE(70);
    }
}

CALLED static void closures() {
    [](char) CALLED { TAKE(31000); }(1); // later
    [](int) CALLED { TAKE(800); }(1);
    [](int) CALLED { TAKE(900); }(1);
}

CALLED static void regions() {
#pragma omp parallel num_threads(1) // later
    TAKE(37000);                    // later
#pragma omp parallel num_threads(1)
    TAKE(1000);
#pragma omp parallel num_threads(1)
    TAKE(1100);
}

int main() {
    fresh();   // later
    dropped(); // earlier
    helper();
    elsewhere();
    scale(1L); // later
    scale(1);
    scale(1.0);
    cloned(400, 1);
    small();
    sweeps();
    closures();
    regions();
}
