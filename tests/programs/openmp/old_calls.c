/* What GCC before 4.9 makes of a parallel region. */
#include "../shim/work.h"

void GOMP_parallel_start(void (*body)(void *), void *data, unsigned threads), GOMP_parallel_end(void);

FRAME void body(void *seconds) { burn(*(double *)seconds); }

int main(void) {
    double seconds = 0.1;
    GOMP_parallel_start(body, &seconds, 2);
    body(&seconds);
    GOMP_parallel_end();
    return 0;
}
