/* Follows which streams and events belong to the capture of a graph. What is done with those takes no effect then.
 * CUPTI's callbacks may not call CUDA, so it can't be asked. */
#include <pthread.h>
#include <stdlib.h>

#include "gpu/nvidia/nvidia.h"

struct member {
    uint64_t key;
    uint64_t origin; /* the stream on which its capture began */
};

static struct {
    pthread_mutex_t lock;
    struct member *members;
    size_t count;
} captures = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* An event's key is its address, which never has the top bit. */
static uint64_t key_of(struct gpu_stream stream) {
    return (uint64_t)1 << 63 | (uint64_t)stream.device << 32 | stream.id;
}

static struct member *find(uint64_t key) {
    for (size_t i = captures.count; i--;)
        if (captures.members[i].key == key) return &captures.members[i];
    return NULL;
}

static uint64_t origin_of(uint64_t key) {
    const struct member *member = find(key);
    return member ? member->origin : 0;
}

static void set_origin(uint64_t key, uint64_t origin) {
    struct member *member = find(key);
    if (member) member->origin = origin;
    struct member *members =
        member || !origin ? NULL : realloc(captures.members, (captures.count + 1) * sizeof *member);
    if (!members) return;
    captures.members = members;
    members[captures.count] = (struct member){key, origin};
    STORE(captures.count, captures.count + 1);
}

static void end(uint64_t origin) {
    size_t kept = 0;
    for (size_t i = 0; i < captures.count; i++)
        if (captures.members[i].origin && captures.members[i].origin != origin)
            captures.members[kept++] = captures.members[i];
    STORE(captures.count, kept);
}

bool captures_are_under_way(void) { return LOAD(captures.count); }

bool captures_follow(enum role role, struct gpu_stream stream, uint64_t event) {
    uint64_t key = key_of(stream);
    pthread_mutex_lock(&captures.lock);
    if (role == BEGINS_CAPTURE) set_origin(key, key);
    if (role == ENDS_CAPTURE) end(key);
    if (role == STREAM_WAITS && !origin_of(key)) set_origin(key, origin_of(event));
    uint64_t origin = origin_of(key);
    if (role == REGISTERS_EVENT) set_origin(event, origin);
    pthread_mutex_unlock(&captures.lock);
    return origin;
}
