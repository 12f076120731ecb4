// Throws inside regions and tasks, and at last out of one, which ends the program.
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <stdexcept>

static int caught() {
    try {
        throw std::runtime_error("inside");
    } catch (const std::exception &) {
        return 1;
    }
}

int main() {
    std::set_terminate([] { std::_Exit(7); });
    int count = 0;
#pragma omp parallel num_threads(2)
    for (int i = 0; i < 50; i++) {
#pragma omp task
#pragma omp atomic
        count += caught();
    }
    std::printf("%d\n", count);
    std::fflush(stdout);
#pragma omp parallel num_threads(2)
    if (count) throw std::runtime_error("out");
    return 0;
}
