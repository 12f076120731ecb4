#include "mpi/objects.h"

#include "core/lock.h"

enum { OBJECTS_IN_A_SLAB = 512, FIRST_BUCKETS = 256 };

struct bucket {
    struct object *oldest, *newest;
};

static struct {
    mutex lock;
    bool has_threads;
    struct bucket *buckets;
    size_t bucket_count, count;
    struct object *spare;
    uint32_t made;
} objects;

void objects_allow_threads(void) { objects.has_threads = true; }
bool objects_lock(void) { return !objects.has_threads || mutex_acquire(&objects.lock); }

void objects_unlock(void) {
    if (objects.has_threads) mutex_release(&objects.lock);
}

static struct bucket *bucket_of(handle name) {
    return &objects.buckets[hash_mix(0, name) & (objects.bucket_count - 1)];
}

static void append(struct object *object) {
    struct bucket *bucket = bucket_of(object->name);
    object->next = NULL;
    *(bucket->oldest ? &bucket->newest->next : &bucket->oldest) = object;
    bucket->newest = object;
}

static bool add_buckets(void) {
    struct bucket *old = objects.buckets;
    size_t old_count = objects.bucket_count, count = max_u64(4 * old_count, FIRST_BUCKETS);
    struct bucket *buckets = sys_allocate(count * sizeof *buckets);
    if (!buckets) return false;
    objects.buckets = buckets;
    objects.bucket_count = count;
    for (size_t i = 0; i < old_count; i++) {
        for (struct object *object = old[i].oldest, *next; object; object = next) {
            next = object->next;
            append(object);
        }
    }
    if (old) SYS(munmap, old, old_count * sizeof *old);
    return true;
}

static bool add_slab(void) {
    struct object *slab = objects.spare = sys_allocate(OBJECTS_IN_A_SLAB * sizeof *slab);
    for (size_t i = 0; slab && i < OBJECTS_IN_A_SLAB; i++)
        slab[i] = (struct object){.number = ++objects.made, .next = i + 1 < OBJECTS_IN_A_SLAB ? &slab[i + 1] : NULL};
    return slab;
}

struct object *object_add(enum object_kind kind, handle name, struct communicator *communicator) {
    if ((objects.count == objects.bucket_count && !add_buckets()) || (!objects.spare && !add_slab())) return NULL;
    struct object *object = objects.spare;
    objects.spare = object->next;
    objects.count++;
    object->name = name;
    object->kind = kind;
    object->communicator = communicator;
    if (communicator) communicator->users++;
    append(object);
    return object;
}

struct object *object_find(enum object_kind kind, handle name) {
    struct object *object = objects.count ? bucket_of(name)->oldest : NULL;
    while (object && (object->name != name || object->kind != kind)) object = object->next;
    return object;
}

void object_remove(struct object *object) {
    struct bucket *bucket = bucket_of(object->name);
    struct object *before = NULL;
    for (struct object *other = bucket->oldest; other != object; other = other->next) before = other;
    *(before ? &before->next : &bucket->oldest) = object->next;
    if (!object->next) bucket->newest = before;
    if (object->communicator) communicator_release(object->communicator);
    object->next = objects.spare;
    objects.spare = object;
    objects.count--;
}
