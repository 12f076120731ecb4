/* Keeps the flush thread away from HIP while the program captures a graph. */
#include <pthread.h>
#include <stdlib.h>

#include "gpu/amd/amd.h"

static struct {
    pthread_mutex_t lock, poll_lock;
    uint64_t *streams; /* on which a capture began */
    size_t count;
} captures;

void lock_polls(void) { pthread_mutex_lock(&captures.poll_lock); }
void unlock_polls(void) { pthread_mutex_unlock(&captures.poll_lock); }
bool is_any_capturing(void) { return LOAD(captures.count); }

void add_capture(uint64_t stream) {
    pthread_mutex_lock(&captures.lock);
    uint64_t *streams = realloc(captures.streams, (captures.count + 1) * sizeof *streams);
    if (streams) {
        captures.streams = streams;
        streams[captures.count] = stream;
        STORE(captures.count, captures.count + 1);
    }
    pthread_mutex_unlock(&captures.lock);
    /* Lets a poll that is under way end. */
    lock_polls();
    unlock_polls();
}

void remove_capture(uint64_t stream) {
    pthread_mutex_lock(&captures.lock);
    for (size_t i = 0; i < captures.count; i++) {
        if (captures.streams[i] != stream) continue;
        captures.streams[i] = captures.streams[captures.count - 1];
        STORE(captures.count, captures.count - 1);
        break;
    }
    pthread_mutex_unlock(&captures.lock);
}

static void forget_parents(void) { captures = (__typeof__(captures)){0}; }

__attribute__((constructor)) static void prepare_for_forks(void) { pthread_atfork(NULL, NULL, forget_parents); }
