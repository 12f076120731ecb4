/* Regions that a constructor opens, in code that is all inlined. */
#include "work.h"

#include <hpcscope.h>

namespace {
class Scope {
  public:
    explicit Scope(const char *name) : name_(name) { hpcscope_region_begin(name); }
    ~Scope() { hpcscope_region_end(name_); }

  private:
    const char *name_;
};

INLINED void exchange() { burn(0.05); }

INLINED void solve() {
    Scope scope("halo");
    exchange();
}
} // namespace

int main() {
    solve();
    return 0;
}
