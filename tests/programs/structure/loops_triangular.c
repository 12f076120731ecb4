// Nests in which the inner loop's bound follows the outer counter. loops.c explains the comments.
void forces(int n, const double *restrict position, double *restrict force) {
    for (int i = 0; i < n; i++) {         // loop bodies
        for (int j = i + 1; j < n; j++) { // loop bodies/partners
            double distance = position[i] - position[j];
            force[i] += distance;
            force[j] -= distance; // in bodies/partners
        }
    }
}

void eliminate(int n, double *matrix) {
    for (int k = 0; k < n; k++) {         // loop pivots
        for (int i = k + 1; i < n; i++) { // loop pivots/rows
            double factor = matrix[i * n + k] / matrix[k * n + k];
            for (int j = k + 1; j < n; j++) {                    // loop pivots/rows/columns
                matrix[i * n + j] -= factor * matrix[k * n + j]; // in pivots/rows/columns
            }
        }
    }
}

void substitute(int n, const double *restrict matrix, const double *restrict known, double *restrict rest) {
    for (int i = 0; i < n; i++) {     // loop equations
        for (int j = 0; j < i; j++) { // loop equations/terms
            rest[i] = rest[i] - matrix[i * n + j] * known[j];
        }
    }
}

void bubble(int n, double *values) {
    for (int i = 0; i < n; i++) {             // loop passes
        for (int j = 0; j < n - i - 1; j++) { // loop passes/pairs
            values[j] += values[j + 1];       // in passes/pairs
        }
    }
}

int main(void) { return 0; }
