// Known loop nests among inlined templates. loops.c explains the comments.
#include <stdexcept>
#include <vector>

volatile int sink;

template <typename Body> inline __attribute__((always_inline)) void for_all(int count, Body body) {
    for (int i = 0; i < count; i++) { // loop steps/all
        body(i);
    }
}

struct Countdown {
    __attribute__((always_inline)) bool done() const { return sink < limit; }
    int limit;
};

__attribute__((noinline)) void touch(int value) {
    if (value < 0) throw std::range_error("negative");
    sink = value;
}

__attribute__((noinline)) void advance(int steps, int count) {
    for (int step = 0; step < steps; step++) { // loop steps
        for_all(
            count, [&](int i) __attribute__((always_inline)) {
                for (int j = 0; j < i; j++) { // loop steps/all/inner
                    touch(j + step);          // in steps/all/inner
                }
            });
    }
}

__attribute__((noinline)) void ranges(const std::vector<std::vector<int>> &rows) {
    for (const auto &row : rows) { // loop rows
        for (int value : row) {    // loop rows/values
            touch(value);          // in rows/values
        }
    }
}

__attribute__((noinline)) void drain(Countdown countdown) {
    while (!countdown.done()) { // loop drain
        touch(sink / 3 + sink); // in drain
    }
}

int main(int count, char **) {
    advance(count, count);
    return 0;
}
