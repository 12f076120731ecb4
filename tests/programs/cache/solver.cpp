// A function of a class in a namespace, with an OpenMP region, that throws.
#include <cstdio>
#include <stdexcept>

alignas(256) static volatile double values[65536];

namespace physics {
struct Solver {
    double step(int number);
};

__attribute__((noinline)) double Solver::step(int number) {
    if (number) throw std::runtime_error("diverged");
    double sum = 0;
#pragma omp parallel for num_threads(2) reduction(+ : sum)
    for (int i = 0; i < 65536; i++) sum += values[i] + 1;
    return sum;
}
} // namespace physics

int main() {
    try {
        for (volatile int number = 0;; number = number + 1) std::printf("%g\n", physics::Solver().step(number));
    } catch (const std::exception &error) {
        std::puts(error.what());
    }
}
