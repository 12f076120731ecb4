// Every form of new and delete. Each function's name says what becomes of its blocks.
// The guard is for linters that assume an older standard.
#if __cpp_aligned_new && __cpp_sized_deallocation
#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <new>
#include <vector>

#define SITE __attribute__((noinline)) static void

static void *volatile held;
static volatile std::size_t too_much = SIZE_MAX / 4;
static constexpr std::align_val_t wide{256};
using std::nothrow;

SITE leaks_each_form() {
    held = operator new(1);
    held = operator new[](2);
    held = operator new(4, nothrow);
    held = operator new[](8, nothrow);
    held = operator new(16, wide);
    held = operator new[](32, wide);
    held = operator new(64, wide, nothrow);
    held = operator new[](128, wide, nothrow);
    held = operator new(0);
}

SITE frees_each_form() {
    operator delete(held = operator new(10));
    operator delete[](held = operator new[](10));
    operator delete(held = operator new(10), 10);
    operator delete[](held = operator new[](10), 10);
    operator delete(held = operator new(10), nothrow);
    operator delete[](held = operator new[](10), nothrow);
    operator delete(held = operator new(10, wide), wide);
    operator delete[](held = operator new[](10, wide), wide);
    operator delete(held = operator new(10, wide), 10, wide);
    operator delete[](held = operator new[](10, wide), 10, wide);
    operator delete(held = operator new(10, wide), wide, nothrow);
    operator delete[](held = operator new[](10, wide), wide, nothrow);
}

SITE leaks_in_handler() {
    held = std::malloc(77);
    std::set_new_handler(nullptr);
}

SITE fails() {
    std::set_new_handler(leaks_in_handler);
    try {
        held = operator new(too_much);
    } catch (const std::bad_alloc &) {
        std::cout << "caught\n";
    }
}

SITE leaks_vector() { held = new std::vector<double>(1000); }

int main() {
    std::ios::sync_with_stdio(false);
    fails();
    leaks_each_form();
    frees_each_form();
    leaks_vector();
}
#endif
