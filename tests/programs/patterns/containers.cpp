// Patterns that go through the standard library's containers, and through an OpenMP region.
#include <cstdio>
#include <map>
#include <unordered_map>
#include <vector>

#define KERNEL __attribute__((noinline)) double

using Matrix = std::vector<std::vector<double>>;
constexpr int ROWS = 2000, COLUMNS = 40, KEYS = 20000, STEP = 7919;

KERNEL by_columns(const Matrix &a) {
    double sum = 0;
    for (size_t j = 0; j < a[0].size(); j++)
        for (size_t i = 0; i < a.size(); i++) sum += a[i][j];
    return sum;
}

KERNEL by_rows(const Matrix &a) {
    double sum = 0;
    for (const auto &row : a)
        for (double value : row) sum += value;
    return sum;
}

KERNEL in_parallel(const Matrix &a) {
    double sum = 0;
#pragma omp parallel for reduction(+ : sum) num_threads(2)
    for (int j = 0; j < COLUMNS; j++)
        for (int i = 0; i < ROWS; i++) sum += a[i][j];
    return sum;
}

KERNEL in_table(const std::unordered_map<int, double> &table) {
    double sum = 0;
    for (int i = 0; i < KEYS; i++) sum += table.find(i * STEP % KEYS)->second;
    return sum;
}

KERNEL in_tree(const std::map<int, double> &tree) {
    double sum = 0;
    for (int i = 0; i < KEYS; i++) sum += tree.find(i * STEP % KEYS)->second;
    return sum;
}

int main() {
    Matrix a(ROWS, std::vector<double>(COLUMNS, 1));
    std::unordered_map<int, double> table;
    std::map<int, double> tree;
    for (int key = 0; key < KEYS; key++) table[key] = tree.emplace_hint(tree.end(), key, 1)->second;
    std::printf("%g\n", by_columns(a) + by_rows(a) + in_parallel(a) + in_table(table) + in_tree(tree));
}
