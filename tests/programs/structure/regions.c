// OpenMP regions in two functions. It is valid as C and as C++.
double cells[1000];

void prepare(int count) {
#pragma omp parallel for // fills
    for (int i = 0; i < count; i++) cells[i] = i;
}

void solve(int count) {
    double sum = 0;
#pragma omp parallel for reduction(+ : sum) // squares
    for (int i = 0; i < count; i++) sum += cells[i] *= cells[i];
    cells[0] = sum;
#pragma omp parallel // spawns
    {
#pragma omp task // adds
        cells[count] += 1;
    }
}
