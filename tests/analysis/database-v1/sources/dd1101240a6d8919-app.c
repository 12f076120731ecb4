static inline void relax(double *grid, int size) {
    for (int i = 0; i < size; i++)
        grid[i] *= 0.5;
}

void solve(double *grid, int size) { relax(grid, size); }

int main(void) { static double grid[1 << 20]; solve(grid, 1 << 20); }
