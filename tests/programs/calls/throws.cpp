// clang calls no exit hook while an exception unwinds the stack; gcc does.
#include <unistd.h>

static volatile int sink;

namespace solver {
struct Grid {
    __attribute__((noinline)) Grid() { sink = 1; }
    int cell(int index) const { return index + sink; }
};

__attribute__((noinline)) void scale(int factor) { sink = factor; }
__attribute__((noinline)) void scale(double factor) { sink = static_cast<int>(factor); }
__attribute__((noinline)) void fail() { throw 1; }
__attribute__((noinline)) void attempt() { fail(); }
} // namespace solver

int main() {
    solver::Grid grid;
    for (int i = 0; i < 10; i++) {
        try {
            solver::attempt();
        } catch (int) {
            solver::scale(grid.cell(i));
        }
    }
    solver::scale(0.5);
    usleep(30000);
}
