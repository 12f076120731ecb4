/* Prints the role and the kind that the back end gives each name on the standard input. */
#include <stdio.h>

#include "gpu/nvidia/nvidia.h"

int main(void) {
    for (char name[256]; scanf("%255s", name) == 1;) {
        struct api api = api_named(name);
        printf("%d %d\n", api.role, api.function.kind);
    }
}
