#include "regions/levels.h"

#include <string.h>

#include "core/labels.h"

enum { BUCKETS = 1024, LONGEST_OPENING = 1024, MOST_OPENED_FRAMES = 1 << 22 };

static struct label cut_label = {.name = "<cut>"};
static struct opening *buckets[BUCKETS];
static size_t opened_frames;

static frame from_root(const struct unwinder *unwinder, size_t depth) {
    return unwinder->frames[unwinder->count - 1 - depth];
}

const struct opening *opening_of(const struct unwinder *unwinder) {
    static const struct opening unknown;
    size_t count = min_u64(unwinder->count, LONGEST_OPENING);
    uint64_t hash = 0;
    for (size_t depth = 0; depth < count; depth++) hash = hash_mix(hash, from_root(unwinder, depth));
    struct opening **bucket = &buckets[hash % BUCKETS], *opening = LOAD(*bucket);
    while (opening && opening->hash != hash) opening = opening->next;
    if (opening) return opening;
    bool has_room = FETCH_ADD(opened_frames, count) < MOST_OPENED_FRAMES;
    if (!has_room || !(opening = lasting_memory(sizeof *opening + count * sizeof(frame)))) return &unknown;
    *opening = (struct opening){LOAD(*bucket), hash, count};
    for (size_t depth = 0; depth < count; depth++) opening->frames[depth] = from_root(unwinder, depth);
    while (!__atomic_compare_exchange_n(bucket, &opening->next, opening, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
        continue;
    return opening;
}

/* A graft and <partial> mean something only there. */
static bool must_stay_outermost(frame code) {
    uint32_t number = frame_module_number(code);
    return number ? number == GRAFT_MODULE_NUMBER : ((const struct label *)code)->kind == HS_LABEL_PLACEHOLDER;
}

/* Each path keeps a frame beyond them. */
static size_t shared_frames(const struct unwinder *unwinder, const struct opening *opening) {
    size_t depth = 0, count = min_u64(opening->count, unwinder->count);
    while (depth + 1 < count && opening->frames[depth] == from_root(unwinder, depth)) depth++;
    return depth ? depth : must_stay_outermost(from_root(unwinder, 0));
}

static void make_room(struct unwinder *unwinder) {
    _Static_assert(INNER_FRAMES + 1 + OUTER_FRAMES + 2 * HS_MOST_OPEN_REGIONS <= MOST_FRAMES, "levels fit a cut path");
    if (unwinder->count <= INNER_FRAMES + 1 + OUTER_FRAMES) return;
    frame *outer = unwinder->frames + INNER_FRAMES + 1;
    memmove(outer, unwinder->frames + unwinder->count - OUTER_FRAMES, OUTER_FRAMES * sizeof *outer);
    outer[-1] = frame_of_label(&cut_label);
    unwinder->count = INNER_FRAMES + 1 + OUTER_FRAMES;
}

static bool has_opening_frame(const struct level *level, size_t depth) {
    return level->opening && depth < level->opening->count;
}

void levels_insert(struct unwinder *unwinder, struct level *levels, size_t count) {
    make_room(unwinder);
    /* No region goes deeper than one that was opened inside it. */
    size_t added = 0, depth = unwinder->count;
    for (struct level *level = levels + count; level-- > levels;) {
        if (level->opening) depth = min_u64(depth, shared_frames(unwinder, level->opening));
        level->place = depth;
        added += 1 + has_opening_frame(level, depth);
    }
    /* From the outermost end, so that no frame is overwritten before it has moved. */
    frame *from = unwinder->frames + unwinder->count, *end = from + added, *to = end;
    depth = 0;
    for (struct level *level = levels; level < levels + count; level++) {
        for (; depth < level->place; depth++) *--to = *--from;
        if (has_opening_frame(level, depth)) *--to = level->opening->frames[depth];
        level->place = (size_t)(end - to);
        *--to = frame_of_label(level->name);
    }
    unwinder->count += added;
}
