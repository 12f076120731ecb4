// Two loops on one line, right after a branch that has nothing to do with them.
// clang-format off
#define EACH_CELL for (int i = 0; i < n; i++) for (int j = 0; j < n; j++)

void by_macro(int n, int mode, double *cells) {
    if (mode == 3) return;
    EACH_CELL { // both of by_macro
        cells[i * n + j] += i;
    }
}

void square(int n, int mode, double *cells) {
    if (mode == 3) return;
    for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) { // both of square
        cells[i * n + j] *= j;
    }
}

void triangle(int n, int mode, double *cells) {
    if (mode == 3) return;
    for (int i = 0; i < n; i++) for (int j = i + 1; j < n; j++) { // both of triangle
        cells[i * n + j] = cells[j * n + i];
    }
}

int main(void) { return 0; }
