#include "mpi/objects.h"

enum { OBJECTS_IN_A_SLAB = 512, FIRST_BUCKETS = 256 };

struct objects objects;

/* Each bucket has its newest object first. */
static void insert(struct object *object) {
    struct object **link = objects_bucket(object->name);
    object->next = *link;
    *link = object;
}

static struct object *reversed(struct object *list) {
    struct object *result = NULL;
    for (struct object *next; list; result = list, list = next) {
        next = list->next;
        list->next = result;
    }
    return result;
}

static bool add_buckets(void) {
    struct object **old = objects.buckets;
    size_t old_count = objects.bucket_count, count = max_u64(4 * old_count, FIRST_BUCKETS);
    struct object **buckets = sys_allocate(count * sizeof(void *));
    if (!buckets) return false;
    objects.buckets = buckets;
    objects.bucket_count = count;
    for (size_t i = 0; i < old_count; i++) {
        for (struct object *object = reversed(old[i]), *next; object; object = next) {
            next = object->next;
            insert(object);
        }
    }
    if (old) SYS(munmap, old, old_count * sizeof(void *));
    return true;
}

static bool add_slab(void) {
    struct object *slab = objects.spare = sys_allocate(OBJECTS_IN_A_SLAB * sizeof *slab);
    for (size_t i = 0; slab && i < OBJECTS_IN_A_SLAB; i++)
        slab[i] =
            (struct object){.number = ++objects.numbered, .next = i + 1 < OBJECTS_IN_A_SLAB ? &slab[i + 1] : NULL};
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
    object->age = objects.added;
    STORE(objects.added, object->age + 1);
    if (objects.has_threads) object->number = ++objects.numbered;
    if (communicator) communicator->users++;
    insert(object);
    return object;
}

void object_remove(struct object *object) {
    struct object **link = objects_bucket(object->name);
    while (*link != object) link = &(*link)->next;
    *link = object->next;
    if (object->communicator) communicator_release(object->communicator);
    object->next = objects.spare;
    objects.spare = object;
    objects.count--;
}
