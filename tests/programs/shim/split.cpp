// Spends 50% in a virtual method, 30% in an inlined template, and 20% in a std::thread.
#include "work.h"

#include <memory>
#include <thread>

namespace physics {

struct Solver {
    virtual ~Solver() = default;
    virtual void step(double seconds) const = 0;
};

struct Jacobi : Solver {
    FRAME void step(double seconds) const override { burn(seconds); }
};

template <int Percent> INLINED void smooth() { burn(Percent * 0.015); }

FRAME void run(const Solver &solver) {
    solver.step(0.75);
    smooth<30>();
}

FRAME void output() { burn(0.3); }

} // namespace physics

int main() {
    physics::run(*std::make_unique<physics::Jacobi>());
    std::thread(physics::output).join();
    print_kernel_seconds();
}
