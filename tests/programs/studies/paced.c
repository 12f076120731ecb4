/* paced ROUNDS SOLVE ASSEMBLE: two functions that take these seconds of CPU time, whatever the machine's speed. */
#include "../shim/work.h"

#define WORK(seconds) FOR_SECONDS(seconds) for (long i = 0; i < 100000; i++) __asm__ volatile("")

FRAME void solve(double seconds) { WORK(seconds); }

FRAME void assemble(double seconds) { WORK(seconds); }

int main(int count, char **words) {
    if (count != 4) return 2;
    int rounds = atoi(words[1]);
    for (int round = 0; round < rounds; round++) {
        solve(atof(words[2]) / rounds);
        assemble(atof(words[3]) / rounds);
    }
}
