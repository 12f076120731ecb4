/* Moves megabytes in single calls through a pipe, a socket and /dev/zero, into pages that it has not touched.
 * Any signal from a profiler, even one with SA_RESTART, would make such a call come back short. */
#include "case.h"
#include <sys/socket.h>

enum { BYTES = 4 << 20 };
static int pipe_ends[2], sockets[2];

CASE_WORK uint64_t case_work(uint64_t value, int zeros) {
    char *fresh = guarded_stack(BYTES);
    CHECK(read(zeros, fresh, BYTES) == BYTES && write(pipe_ends[1], fresh, BYTES) == BYTES);
    CHECK(munmap(fresh, BYTES) == 0);
    fresh = guarded_stack(BYTES);
    CHECK(recv(sockets[0], fresh, BYTES, MSG_WAITALL) == BYTES && munmap(fresh, BYTES) == 0);
    return spin(value, 20000);
}

static void *echoes(void *unused) {
    static char buffer[BYTES];
    for (;;) {
        for (ssize_t total = 0, count; total < BYTES; total += count)
            if ((count = read(pipe_ends[0], buffer + total, BYTES - total)) <= 0) return NULL;
        CHECK(send(sockets[1], buffer, BYTES, 0) == BYTES);
    }
}

int main(void) {
    uint64_t sum = 1;
    int zeros = open("/dev/zero", O_RDONLY);
    CHECK(zeros >= 0 && pipe(pipe_ends) == 0 && socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) == 0);
    pthread_t thread = start_thread(echoes, 0);
    for (int round = 0; round < 8; round++) sum = case_work(sum, zeros);
    CHECK(close(pipe_ends[1]) == 0);
    return done(sum + join_thread(thread));
}
