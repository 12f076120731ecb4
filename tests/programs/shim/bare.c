/* Compiled without unwind tables or frame pointers. Its locals are left as earlier calls left them. */
#include "work.h"

FRAME static void bare_inner(void (*callback)(void)) {
    volatile char locals[200];
    locals[0] = 0;
    FOR_SECONDS(0.1) spin(200000 + locals[0]);
    callback();
}

FRAME void bare_outer(void (*callback)(void));
FRAME void bare_outer(void (*callback)(void)) {
    volatile char locals[120];
    locals[0] = 0;
    bare_inner(callback);
    (void)locals[0];
}

FRAME void bare_leaf(long rounds);
FRAME void bare_leaf(long rounds) { spin(rounds); }
