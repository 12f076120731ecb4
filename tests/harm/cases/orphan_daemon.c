/* Becomes a daemon twice over, and does its work after all of its ancestors have gone.
 * A profiler must not hold the parent back, end the orphan, or stop measuring it. */
#include "case.h"
#include <sys/stat.h>

CASE_WORK void *case_work(void *seed) { return (void *)spin((uintptr_t)seed, 100000); }

int main(void) {
    int parent_alive[2];
    char byte;
    CHECK(pipe(parent_alive) == 0);
    if (fork() != 0) return 3;
    close(parent_alive[1]);
    CHECK(read(parent_alive[0], &byte, 1) == 0);
    CHECK(daemon(0, 1) == 0 && getsid(0) == getpid());
    umask(0777);
    if (fork() != 0) _exit(0);
    return done(join_thread(start_thread(case_work, 1)) + (uintptr_t)case_work(NULL));
}
