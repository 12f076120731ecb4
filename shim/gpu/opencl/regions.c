/* Regions whose size a later call does not give: shared virtual memory, and mappings. */
#include <pthread.h>
#include <search.h>
#include <stdlib.h>

#include "gpu/opencl/opencl.h"

struct region {
    uintptr_t start, end;
    size_t bytes;
    struct region *later; /* an address can be mapped several times over */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *allocations, *mappings;

/* Regions that overlap are equal. */
static int compare(const void *left, const void *right) {
    const struct region *a = left, *b = right;
    return (a->start >= b->end) - (a->end <= b->start);
}

static struct region *at(void **tree, const void *pointer) {
    struct region point = {.start = (uintptr_t)pointer, .end = (uintptr_t)pointer + 1};
    struct region **node = tfind(&point, tree, compare);
    return node ? *node : NULL;
}

static void add(void **tree, const void *start, size_t extent, size_t bytes) {
    struct region *region = malloc(sizeof *region);
    if (!region) return;
    *region = (struct region){(uintptr_t)start, (uintptr_t)start + extent, bytes, NULL};
    pthread_mutex_lock(&lock);
    struct region **place = tsearch(region, tree, compare);
    while (place && *place && *place != region) place = &(*place)->later;
    if (place)
        *place = region;
    else
        free(region);
    pthread_mutex_unlock(&lock);
}

/* The oldest goes first, since another thread may be given the address before we hear that it is free. */
static size_t take(void **tree, const void *start) {
    pthread_mutex_lock(&lock);
    struct region *region = at(tree, start);
    size_t bytes = region ? region->bytes : 0;
    if (region) {
        tdelete(region, tree, compare);
        if (region->later) tsearch(region->later, tree, compare);
    }
    pthread_mutex_unlock(&lock);
    free(region);
    return bytes;
}

void svm_add(const void *start, size_t bytes) { add(&allocations, start, max_u64(bytes, 1), bytes); }
void svm_remove(const void *start) { take(&allocations, start); }

size_t svm_bytes_from(const void *pointer) {
    pthread_mutex_lock(&lock);
    const struct region *region = at(&allocations, pointer);
    size_t bytes = region ? region->end - (uintptr_t)pointer : 0;
    pthread_mutex_unlock(&lock);
    return bytes;
}

void mapping_add(const void *start, size_t written_bytes) { add(&mappings, start, 1, written_bytes); }
size_t mapping_remove(const void *start) { return take(&mappings, start); }
