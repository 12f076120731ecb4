// The kinds of C++ name, both inlined and not, among plenty of the standard library's templates.
#include <algorithm>
#include <cstdio>
#include <map>
#include <string>
#include <vector>

#define INLINED inline __attribute__((always_inline))
#define CALLED __attribute__((noinline))

volatile int sink;

namespace physics {
namespace {
INLINED void hidden(int value) { sink = value * 3; }
struct Helper {
    INLINED void assist(int value) const { sink = value ^ 9; }
};
CALLED void secluded(int value) { sink = value * 5; }
} // namespace

static INLINED void local(int value) { sink = value + 11; }

template <typename T, int N> struct Grid {
    T cells[N];
    CALLED explicit Grid(T value) { std::fill(cells, cells + N, value); }
    CALLED T &operator[](int index) { return cells[index % N]; }
    CALLED bool operator<(const Grid &other) const { return cells[sink] < other.cells[1]; }
    CALLED operator bool() const { return cells[sink] != 0; }
};

template <typename T> CALLED std::vector<T> repeated(T value, int count) { return std::vector<T>(count, value); }

CALLED std::string label(int value) { return std::to_string(value); }

CALLED void compute(int value) {
    hidden(value);
    Helper().assist(value);
    local(value);
    secluded(value);
    auto twice = [](int number) CALLED { sink = number * 2; };
    twice(value);
}
} // namespace physics

int main(int count, char **) {
    physics::Grid<double, 4> grid(count), other(2);
    std::map<std::string, std::vector<int>> table;
    for (int i = 0; i < count * 10; i++) table[physics::label(i)] = physics::repeated(i, count);
    std::vector<size_t> sizes;
    for (const auto &entry : table) sizes.push_back(entry.first.size() + entry.second.size());
    std::sort(sizes.begin(), sizes.end(), [](size_t left, size_t right) { return left > right; });
    physics::compute(count);
    std::printf("%zu %g %d %d\n", sizes[0], grid[count], grid < other, bool(grid));
}
