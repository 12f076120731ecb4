// Loops whose tests get no line from the compiler. loops.c explains the comments.
enum { SIZE = 1024 };

double product[SIZE][SIZE], matrix[SIZE][SIZE], weights[SIZE];

void fixed_size(void) {
    for (int i = 0; i < SIZE; i++) {                        // loop rows
        for (int k = 0; k < SIZE; k++) {                    // loop rows/terms
            for (int j = 0; j < SIZE; j++) {                // loop rows/terms/columns
                product[i][j] += weights[k] * matrix[k][j]; // in rows/terms/columns
            }
        }
    }
}

int total(const int *first, const int *last) {
    int sum = 0;
    for (; first != last; first++) { // loop total
        sum += *first;               // in total
    }
    return sum;
}

#ifdef _OPENMP
void parallel(double *values, int n) {
#pragma omp parallel for // loop shared
    for (int i = 0; i < n; i++) {
        for (int j = 0; j < n; j++) { // loop shared/own
            values[i * n + j] *= 2;   // in shared/own
        }
    }
}
#endif

int main(void) { return 0; }
