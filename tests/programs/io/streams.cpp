// Copies numbers from the standard input to a file, and from there to the standard output.
#include <fstream>
#include <iostream>

int main() {
    std::ofstream out("data");
    for (long number; std::cin >> number;) out << number << '\n';
    out.close();
    std::ifstream in("data");
    for (std::string line; std::getline(in, line);) std::cout << line << std::endl;
}
