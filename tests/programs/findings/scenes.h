/* Each scene has a flaw, or with the argument `fixed` is its well-behaved twin. */
#pragma once

#include "../shim/work.h"

static int is_fixed;

/* Macros, so that the samples fall in the function that uses them. */
#define SPIN()                                                                                                         \
    for (uint64_t round_ = 0, value_ = 1; round_ < 50000; round_++) {                                                  \
        value_ = value_ * 6364136223846793005ULL + 1;                                                                  \
        __asm__ volatile("" : "+r"(value_));                                                                           \
    }
/* CPU time draws as many samples on a loaded machine, and work that ends by the clock stays balanced there. */
#define COMPUTE(seconds) FOR_SECONDS(seconds) SPIN()
#define COMPUTE_UNTIL(deadline)                                                                                        \
    for (double deadline_ = (deadline); now() < deadline_;) SPIN()

INLINED double now(void) { return seconds_on(CLOCK_MONOTONIC); }

struct scene {
    const char *name;
    void (*play)(void);
};

#define SCENE(name)                                                                                                    \
    { #name, name }

/* The list ends with an empty scene. */
INLINED int play(const struct scene *scene, int count, char **arguments) {
    while (count > 1 && scene->name && strcmp(scene->name, arguments[1]) != 0) scene++;
    if (count < 2 || !scene->name) return 2;
    is_fixed = count > 2 && strcmp(arguments[2], "fixed") == 0;
    scene->play();
    return 0;
}
