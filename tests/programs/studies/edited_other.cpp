#include <cstdlib>

extern void *volatile kept;

__attribute__((noinline)) static void helper() { free(kept = malloc(1200)); }

void elsewhere() { helper(); }
