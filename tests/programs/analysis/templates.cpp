// Spends its time in functions whose names are wider than a terminal.
#include <algorithm>
#include <ctime>
#include <map>
#include <string>
#include <vector>

int main() {
    std::map<std::string, std::vector<std::pair<int, std::string>>> index;
    for (unsigned key = 1; std::clock() < CLOCKS_PER_SEC / 2;) {
        for (int step = 0; step < 10000; step++) {
            key = key * 1664525 + 1013904223;
            index[std::to_string(key % 97)].emplace_back(key % 1000, std::to_string(key));
        }
        for (auto &entry : index) std::sort(entry.second.begin(), entry.second.end());
        index.clear();
    }
}
