// Ways of going through memory, each faulty one with an innocent twin. Arguments name the kernels to run, or all.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define KERNEL __attribute__((noinline)) double

// A column's lines take 128 KB, which is more than any first-level cache holds.
enum { ROWS = 2000, COLUMNS = 40, COUNT = ROWS * COLUMNS, SLOTS = 1 << 17, PRODUCT_ROWS = 2 };

struct particle {
    double mass, others[7];
};
struct node {
    struct node *next;
    double value;
};

// Not constants, so that the compiler sees no sizes.
int rows = ROWS, columns = COLUMNS, count = COUNT;
unsigned slots = SLOTS;

double fixed[ROWS][COLUMNS];
double *flat, *other, *product, *table, **by_row;
struct particle *particles;
struct node *nodes, *shuffled_nodes;
int *ascending, *shuffled;

KERNEL dense(void) {
    double sum = 0;
    for (int i = 0; i < count; i++) sum += flat[i];
    return sum;
}

KERNEL one_field(void) {
    double sum = 0;
    for (int i = 0; i < count; i++) sum += particles[i].mass;
    return sum;
}

// Two loops and a large step, as in a walk by columns, but no order of them is better.
KERNEL one_field_of_grid(void) {
    double sum = 0;
    for (int i = 0; i < columns; i++)
        for (int j = 0; j < rows; j++) sum += particles[i * rows + j].mass;
    return sum;
}

KERNEL one_field_of_pairs(void) {
    double sum = 0;
    for (int i = 0; i < columns; i++)
        for (int j = i; j < rows; j++) sum += particles[i].mass * particles[j].mass;
    return sum;
}

KERNEL one_column(void) {
    double sum = 0;
    for (int pass = 0; pass < columns; pass++)
        for (int i = 0; i < rows; i++) sum += flat[i * columns] * pass;
    return sum;
}

KERNEL all_fields(void) {
    double sum = 0;
    for (int i = 0; i < count / 4; i++) {
        sum += particles[i].mass;
        for (int k = 0; k < 7; k++) sum += particles[i].others[k];
    }
    return sum;
}

KERNEL by_columns(void) {
    double sum = 0;
    for (int j = 0; j < columns; j++)
        for (int i = 0; i < rows; i++) sum += flat[i * columns + j];
    return sum;
}

KERNEL by_rows(void) {
    double sum = 0;
    for (int i = 0; i < rows; i++)
        for (int j = 0; j < columns; j++) sum += flat[i * columns + j];
    return sum;
}

KERNEL fixed_by_columns(void) {
    double sum = 0;
    for (int j = 0; j < COLUMNS; j++)
        for (int i = 0; i < ROWS; i++) sum += fixed[i][j];
    return sum;
}

KERNEL pointers_by_columns(void) {
    double sum = 0;
    for (int j = 0; j < columns; j++)
        for (int i = 0; i < rows; i++) sum += by_row[i][j];
    return sum;
}

KERNEL pointers_by_rows(void) {
    double sum = 0;
    for (int i = 0; i < rows; i++)
        for (int j = 0; j < columns; j++) sum += by_row[i][j];
    return sum;
}

KERNEL three_deep(void) {
    double sum = 0;
    for (int k = 0; k < columns; k++)
        for (int j = 0; j < rows / 100; j++)
            for (int i = 0; i < rows / 20; i++) sum += flat[(i * (rows / 100) + j) * columns + k];
    return sum;
}

KERNEL multiply_ijk(void) {
    for (int i = 0; i < PRODUCT_ROWS; i++)
        for (int j = 0; j < columns; j++)
            for (int k = 0; k < rows; k++) product[i * columns + j] += other[i * rows + k] * flat[k * columns + j];
    return product[1];
}

KERNEL multiply_ikj(void) {
    for (int i = 0; i < PRODUCT_ROWS; i++)
        for (int k = 0; k < rows; k++)
            for (int j = 0; j < columns; j++) product[i * columns + j] += other[i * rows + k] * flat[k * columns + j];
    return product[1];
}

KERNEL transpose(void) {
    for (int j = 0; j < columns; j++)
        for (int i = 0; i < rows; i++) other[j * rows + i] = flat[i * columns + j];
    return other[1];
}

KERNEL transpose_in_tiles(void) {
    for (int tile = 0; tile < rows; tile += 40)
        for (int j = 0; j < columns; j++)
            for (int i = tile; i < tile + 40; i++) other[j * rows + i] = flat[i * columns + j];
    return other[1];
}

KERNEL gather(void) {
    double sum = 0;
    for (int i = 0; i < count; i++) sum += flat[shuffled[i]];
    return sum;
}

KERNEL gather_in_order(void) {
    double sum = 0;
    for (int i = 0; i < count; i++) sum += flat[ascending[i]];
    return sum;
}

// The inner loop is dense, but too short to matter.
KERNEL gather_pairs(void) {
    double sum = 0;
    for (int i = 0; i < count; i++)
        for (int k = 0; k < columns / 20; k++) sum += flat[shuffled[i] / 2 * 2 + k];
    return sum;
}

KERNEL chase(void) {
    double sum = 0;
    for (struct node *node = shuffled_nodes; node; node = node->next) sum += node->value;
    return sum;
}

KERNEL chase_in_order(void) {
    double sum = 0;
    for (struct node *node = nodes; node; node = node->next) sum += node->value;
    return sum;
}

KERNEL hash(void) {
    double sum = 0;
    for (int i = 0; i < count; i++) sum += table[i * 2654435761u % slots];
    return sum;
}

KERNEL hash_small_table(void) {
    double sum = 0;
    for (int i = 0; i < count; i++) sum += table[i * 2654435761u % (slots / 512)];
    return sum;
}

KERNEL look_up(uint64_t key) { return table[(key * 0x9e3779b97f4a7c15u >> 40) % slots]; }

KERNEL hash_in_callee(void) {
    double sum = 0;
    for (int i = 0; i < count; i++) sum += look_up(i);
    return sum;
}

static void *lines(size_t bytes) {
    void *block = aligned_alloc(64, bytes);
    if (!block) exit(1);
    return block;
}

static double *ones(int number) {
    double *values = lines(number * sizeof(double));
    for (int i = 0; i < number; i++) values[i] = 1;
    return values;
}

static void set_up(void) {
    flat = ones(COUNT), other = ones(COUNT), product = ones(PRODUCT_ROWS * COLUMNS), table = ones(SLOTS);
    particles = (struct particle *)ones(COUNT * 8);
    by_row = lines(ROWS * sizeof *by_row);
    for (int i = 0; i < ROWS; i++) by_row[i] = flat + i * COLUMNS;
    nodes = lines(COUNT * sizeof *nodes), shuffled_nodes = lines(COUNT * sizeof *nodes);
    ascending = lines(COUNT * sizeof(int)), shuffled = lines(COUNT * sizeof(int));
    // The step shares no factor with the count, so it visits every element.
    for (int i = 0; i < COUNT; i++) {
        int next = (i + 30011) % COUNT;
        ascending[i] = i, shuffled[i] = (int)(i * 30011L % COUNT);
        nodes[i] = (struct node){i + 1 < COUNT ? &nodes[i + 1] : NULL, 1};
        shuffled_nodes[i] = (struct node){next ? &shuffled_nodes[next] : NULL, 1};
    }
}

#define NAMED(kernel)                                                                                                  \
    { #kernel, kernel }
static const struct {
    const char *name;
    double (*run)(void);
} kernels[] = {
    NAMED(dense),
    NAMED(one_field),
    NAMED(one_field_of_grid),
    NAMED(one_field_of_pairs),
    NAMED(one_column),
    NAMED(all_fields),
    NAMED(by_columns),
    NAMED(by_rows),
    NAMED(fixed_by_columns),
    NAMED(pointers_by_columns),
    NAMED(pointers_by_rows),
    NAMED(three_deep),
    NAMED(multiply_ijk),
    NAMED(multiply_ikj),
    NAMED(transpose),
    NAMED(transpose_in_tiles),
    NAMED(gather),
    NAMED(gather_in_order),
    NAMED(gather_pairs),
    NAMED(chase),
    NAMED(chase_in_order),
    NAMED(hash),
    NAMED(hash_small_table),
    NAMED(hash_in_callee),
};

int main(int argc, char **argv) {
    set_up();
    double sum = 0;
    for (size_t k = 0; k < sizeof kernels / sizeof *kernels; k++) {
        int passes = argc == 1;
        for (int word = 1; word < argc; word++) passes += !strcmp(argv[word], kernels[k].name);
        while (passes--) sum += kernels[k].run();
    }
    printf("%g\n", sum);
}
