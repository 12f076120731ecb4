/* alone SCENE STEPS ROUNDS: each step is some work, and something that a trace records. */
#include <fcntl.h>
#include <hpcscope.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "work.h"

static char data[4096];
static void *volatile block;

static void in_parallel(long rounds) {
#pragma omp parallel num_threads(2)
    {
        work(rounds);
#pragma omp barrier
        work(rounds);
    }
}

static void in_regions(long rounds) {
    hpcscope_region_begin("step");
    for (int part = 0; part < 3; part++) {
        hpcscope_region_begin("part");
        work(rounds);
        hpcscope_region_end("part");
    }
    hpcscope_region_end("step");
}

int main(int count, char **words) {
    const char *scene = words[1];
    long rounds = atol(words[3]);
    int file = open("written", O_WRONLY | O_CREAT, 0600);
    for (int step = 0; step < atoi(words[2]); step++) {
        work(rounds);
        if (!strcmp(scene, "openmp")) in_parallel(rounds);
        if (!strcmp(scene, "regions")) in_regions(rounds);
        if (strstr(scene, "write") && pwrite(file, data, sizeof data, 0) < 0) return 1;
        if (strstr(scene, "sleep")) usleep(6000);
        if (strstr(scene, "heap")) free(block), block = malloc(1000);
    }
}
