// OpenMP regions in two functions. It is valid as C and as C++.
double cells[1000];

void prepare(int count) {
#pragma omp parallel for // fills
    for (int i = 0; i < count; i++) cells[i] = i;
}

void solve(int count) {
#pragma omp parallel for // squares
    for (int i = 0; i < count; i++) cells[i] *= cells[i];
#pragma omp parallel // spawns
    {
#pragma omp task // adds
        cells[count] += 1;
    }
}
