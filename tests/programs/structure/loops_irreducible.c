// Control flow that no loop statement gives. loops.c explains the comments.
volatile int sink;

__attribute__((noinline)) void two_entries(int count) {
    for (int round = 0; round < count; round++) { // loop rounds
        if (sink) goto second;
    first:
        if (sink > count) continue; // loop rounds/tangle
        sink += 3;                  // in rounds/tangle
    second:
        sink *= 5; // in rounds/tangle
        if (sink != round) goto first;
    }
}

__attribute__((noinline)) void threaded(const unsigned char *program) {
    static const void *const handlers[] = {&&add, &&multiply, &&stop};
    goto *handlers[*program++];
add:
    sink += 7; // threaded
    goto *handlers[*program++];
multiply:
    sink *= 9; // threaded
    goto *handlers[*program++];
stop:
    sink = 0; // after
}

int ping(int count);

__attribute__((noinline)) int pong(int count) { return sink ? ping(count - 1) : 0; }

__attribute__((noinline)) int ping(int count) { return count ? pong(count + sink) : 1; }

int main(void) { return 0; }
