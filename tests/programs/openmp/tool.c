/* An OMPT tool that counts regions, unless DECLINE is set. */
#include <stdio.h>
#include <stdlib.h>

static int regions;

static void on_parallel_begin(void) { regions++; }

static int initialize(void *(*lookup)(const char *)) {
    enum { PARALLEL_BEGIN = 3 };
    ((int (*)(int, void (*)(void)))lookup("ompt_set_callback"))(PARALLEL_BEGIN, on_parallel_begin);
    return 1;
}

static void finalize(void) { printf("the tool saw %d regions\n", regions); }

void *ompt_start_tool(void) {
    static void *tool[3] = {initialize, finalize};
    return getenv("DECLINE") ? NULL : tool;
}
