// An allocation-heavy program: each thread keeps rebuilding a table of strings, lists and vectors.
// Arguments: threads, rounds, and "bare" for nothing but malloc and free. Prints the seconds that it took.
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <list>
#include <map>
#include <string>
#include <thread>
#include <vector>

struct Entry {
    std::string name;
    std::list<unsigned> links;
    std::vector<double> weights;
};

static unsigned next(unsigned &state) { return (state = state * 1664525 + 1013904223) >> 16; }

__attribute__((noinline)) static Entry make_entry(unsigned &state) {
    Entry entry{std::string(20 + next(state) % 60, 'x'), {}, {}};
    for (unsigned i = next(state) % 6; i--;) entry.links.push_back(i);
    for (unsigned i = next(state) % 12; i--;) entry.weights.push_back(i);
    return entry;
}

static void containers(long rounds, unsigned state) {
    std::map<unsigned, Entry> table;
    for (long round = 0; round < rounds; round++) {
        table[next(state) % 4096] = make_entry(state);
        if (round % 2) table.erase(next(state) % 4096);
    }
}

static void bare(long rounds, unsigned state) {
    std::vector<void *> blocks(1024);
    for (long round = 0; round < 8 * rounds; round++) {
        void *&block = blocks[next(state) % blocks.size()];
        std::free(block);
        block = std::malloc(16 + next(state) % 256);
    }
    for (void *block : blocks) std::free(block);
}

int main(int count, char **arguments) {
    if (count < 4) return 2;
    auto start = std::chrono::steady_clock::now();
    std::vector<std::thread> threads(std::strtol(arguments[1], nullptr, 10));
    unsigned seed = 0;
    for (auto &thread : threads)
        thread = std::thread(std::string(arguments[3]) == "bare" ? bare : containers,
                             std::strtol(arguments[2], nullptr, 10), ++seed);
    for (auto &thread : threads) thread.join();
    std::printf("seconds %f\n", std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
}
