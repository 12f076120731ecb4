/* Works out the sizes and directions that a call's arguments imply. */
#include "gpu/amd/amd.h"

/* Where memory is: one of these, or a device's number. */
enum { ON_HOST = -1, ON_SOME_DEVICE = -2, ANYWHERE = -3 };
enum { OPERAND_IS_ARRAY = 2 };

static bool is_version_6_or_later(void) {
    static int version;
    int asked = 0;
    if (!LOAD(version) && OWN(hipRuntimeGetVersion, &asked)) STORE(version, asked);
    return LOAD(version) >= HIP_VERSION_6;
}

static int place_of_type(int type) {
    if (!is_version_6_or_later())
        return type == HIP5_MEMORY_HOST ? ON_HOST : type == HIP5_MEMORY_UNIFIED ? ANYWHERE : ON_SOME_DEVICE;
    if (type == HIP6_MEMORY_UNREGISTERED || type == HIP6_MEMORY_HOST) return ON_HOST;
    return type == HIP6_MEMORY_DEVICE || type == HIP6_MEMORY_ARRAY ? ON_SOME_DEVICE : ANYWHERE;
}

static int place_of(const void *address) {
    if (!address) return ON_SOME_DEVICE;
    struct hip_pointer_attributes attributes = {0};
    /* ROCm 5 calls ordinary memory an error. */
    if (!OWN(hipPointerGetAttributes, &attributes, address)) return ON_HOST;
    int place = attributes.is_managed ? ANYWHERE : place_of_type(attributes.memory_type);
    return place == ON_SOME_DEVICE && attributes.device >= 0 ? attributes.device : place;
}

static struct work between(int to, int from, uint64_t bytes) {
    if (to == ANYWHERE || from == ANYWHERE) return WORK(COPY_UNKNOWN, bytes);
    if (from == ON_HOST) return to == ON_HOST ? WORK(COPY_H2H, bytes) : WORK(COPY_H2D, bytes);
    if (to == ON_HOST) return WORK(COPY_D2H, bytes);
    return to >= 0 && from >= 0 ? peer(to, from, bytes) : WORK(COPY_D2D, bytes);
}

struct work peer(int to_device, int from_device, uint64_t bytes) {
    return to_device == from_device ? WORK(COPY_D2D, bytes) : WORK(COPY_P2P, bytes);
}

struct work copy(int kind, const void *to, const void *from, uint64_t bytes) {
    switch (kind) {
    case HIP_COPY_H2H: return WORK(COPY_H2H, bytes);
    case HIP_COPY_H2D: return WORK(COPY_H2D, bytes);
    case HIP_COPY_D2H: return WORK(COPY_D2H, bytes);
    case HIP_COPY_DEFAULT: return between(place_of(to), place_of(from), bytes);
    default: return WORK(COPY_D2D, bytes); /* which has a variant */
    }
}

uint64_t volume(struct hip_extent extent) { return extent.width * extent.height * extent.depth; }

uint64_t channel_bytes(const struct hip_channels *channels) {
    return (uint64_t)(channels->x_bits + channels->y_bits + channels->z_bits + channels->w_bits) / 8;
}

uint64_t format_bytes(int format) {
    enum { HALF = 0x10, FLOAT = 0x20, SIGNED_8 = 8 };
    if (format == HALF || format == FLOAT) return format == HALF ? 2 : 4;
    return 1U << ((format >= SIGNED_8 ? format - SIGNED_8 : format - 1) & 3);
}

/* An array has 0 for a dimension that it lacks. */
uint64_t array_bytes(uint64_t element_bytes, struct hip_extent extent) {
    return element_bytes * extent.width * max_u64(extent.height, 1) * max_u64(extent.depth, 1);
}

/* A width counts elements if the copy involves an array, and else bytes. */
static uint64_t box_bytes(const void *to_array, const void *from_array, struct hip_extent extent) {
    struct hip_channels channels = {0};
    const void *array = to_array ? to_array : from_array;
    return volume(extent) * (array && OWN(hipGetChannelDesc, &channels, array) ? channel_bytes(&channels) : 1);
}

static const void *address_of(const struct hip_box *box) { return box->array ? NULL : box->memory.address; }

struct work work_of_3d(const struct hip_copy_3d *request) {
    uint64_t bytes = box_bytes(request->to.array, request->from.array, request->extent);
    return copy(request->kind, address_of(&request->to), address_of(&request->from), bytes);
}

struct work work_of_peer_3d(const struct hip_peer_copy_3d *request) {
    uint64_t bytes = box_bytes(request->to.array, request->from.array, request->extent);
    return peer(request->to_device, request->from_device, bytes);
}

static int place_of_side(int memory_type, const void *address) {
    int place = place_of_type(memory_type);
    return place == ANYWHERE ? place_of(address) : place;
}

#define DRIVER_WORK(request, depth)                                                                                    \
    between(place_of_side((request)->to.memory_type, (request)->to.device),                                            \
            place_of_side((request)->from.memory_type, (request)->from.device),                                        \
            (uint64_t)(request)->width *(request)->height *(depth))

struct work work_of_driver_2d(const struct hip_driver_copy_2d *request) {
    return DRIVER_WORK(request, 1);
}

struct work work_of_driver_3d(const void *request) {
    const struct hip5_driver_copy_3d *narrow = request;
    const struct hip6_driver_copy_3d *wide = request;
    return is_version_6_or_later() ? DRIVER_WORK(wide, wide->depth) : DRIVER_WORK(narrow, narrow->depth);
}

/* A batch is one operation, which has a direction only if all of its copies agree. */
static void add_to_batch(struct work *batch, size_t index, struct work one) {
    batch->kind = index == 0 || batch->kind == one.kind ? one.kind : HS_TALLY_COPY_UNKNOWN;
    batch->bytes += one.bytes;
}

struct work work_of_batch(void **targets, void **sources, const size_t *sizes, size_t count) {
    struct work work = WORK(COPY_UNKNOWN, 0);
    for (size_t i = 0; i < count; i++) add_to_batch(&work, i, copy(HIP_COPY_DEFAULT, targets[i], sources[i], sizes[i]));
    return work;
}

static struct hip_box box_of(struct hip_operand operand) {
    return operand.type == OPERAND_IS_ARRAY ? (struct hip_box){.array = operand.address}
                                            : (struct hip_box){.memory.address = operand.address};
}

struct work work_of_batch_3d(const struct hip_batched_copy_3d *batch, size_t count) {
    struct work work = WORK(COPY_UNKNOWN, 0);
    for (size_t i = 0; i < count; i++) {
        struct hip_copy_3d one = {box_of(batch[i].from), box_of(batch[i].to), batch[i].extent, HIP_COPY_DEFAULT};
        add_to_batch(&work, i, work_of_3d(&one));
    }
    return work;
}

static uint32_t groups(uint64_t threads, uint32_t size) { return size ? (uint32_t)((threads + size - 1) / size) : 0; }

struct hip_dim3 blocks_for(struct hip_dim3 threads, struct hip_dim3 block) {
    return (struct hip_dim3){groups(threads.x, block.x), groups(threads.y, block.y), groups(threads.z, block.z)};
}
