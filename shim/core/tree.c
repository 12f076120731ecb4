#include "core/tree.h"

#include <string.h>

void tree_init(struct tree *tree, uint32_t thread) {
    tree->thread = thread;
    tree->slots = tree->first_slots;
    tree->slot_count = TREE_FIRST_SLOTS;
}

static void free_slots(struct tree *tree) {
    if (tree->slots != tree->first_slots) SYS(munmap, tree->slots, tree->slot_count * sizeof *tree->slots);
}

void tree_release(struct tree *tree) {
    free_slots(tree);
    memset(tree, 0, offsetof(struct tree, path));
}

/* The slot that holds the key, or else the free one where it belongs. */
static inline struct tree_slot *find(struct tree_slot *slots, size_t count, uint32_t parent, uint64_t key) {
    /* The parent comes from the lookup before this one, so it stays out of the slow multiplication. */
    for (size_t index = (key * 0x9e3779b97f4a7c15 >> 32) + (size_t)parent * 5;; index++) {
        struct tree_slot *slot = &slots[index & (count - 1)];
        if ((slot->key == key && slot->parent == parent) || !slot->key) return slot;
    }
}

/* The free slot for a new key, or NULL if memory has run out. */
static struct tree_slot *make_room(struct tree *tree, uint32_t parent, uint64_t key) {
    if (tree->slots_used >= tree->slot_count / 2) {
        size_t count = max_u64(tree->slot_count * 2, 1024);
        struct tree_slot *slots = sys_allocate(count * sizeof *slots);
        if (!slots) return NULL;
        for (const struct tree_slot *old = tree->slots; old < tree->slots + tree->slot_count; old++)
            if (old->key) *find(slots, count, old->parent, old->key) = *old;
        free_slots(tree);
        tree->slots = slots;
        tree->slot_count = count;
    }
    return find(tree->slots, tree->slot_count, parent, key);
}

static uint32_t write_context(struct tree *tree, struct hs_context record) {
    struct stream *stream = &tree->contexts;
    if (block_room(stream->block) < sizeof record) {
        if (!stream_advance(stream, HS_BLOCK_CONTEXTS, tree->thread, sizeof record)) return 0;
        stream->block->base = FETCH_ADD(store_header->next_context, block_room(stream->block) / sizeof record);
    }
    uint32_t id = (uint32_t)(stream->block->base + stream->block->used / sizeof record);
    *(struct hs_context *)block_end(stream->block) = record;
    block_commit(stream->block, sizeof record);
    return id;
}

__attribute__((noinline)) static uint32_t add_child(struct tree *tree, uint32_t parent, frame code) {
    struct tree_slot *slot = make_room(tree, parent, code);
    uint32_t origin = slot ? define_origin(code) : 0;
    uint64_t address = frame_module_number(code) ? frame_address(code) : 0;
    uint32_t context = origin ? write_context(tree, (struct hs_context){address, parent, origin}) : 0;
    if (!context) return 0;
    *slot = (struct tree_slot){code, parent, context, NULL};
    tree->slots_used++;
    return context;
}

uint32_t tree_find_child(const struct tree *tree, uint32_t parent, frame code) {
    return find(tree->slots, tree->slot_count, parent, code)->context;
}

uint32_t tree_child(struct tree *tree, uint32_t parent, frame code) {
    uint32_t context = tree_find_child(tree, parent, code);
    return context ? context : add_child(tree, parent, code);
}

static uint32_t whole_path(struct tree *tree, const frame *innermost_first, size_t count) {
    const frame *next = innermost_first + count;
    struct tree_step *step = tree->path, *shared_end = step + min_u64(tree->depth, count);
    while (step < shared_end && step->code == next[-1]) step++, next--;
    uint32_t context = step > tree->path ? step[-1].context : 0;
    while (next > innermost_first && (context = tree_child(tree, context, *--next)))
        *step++ = (struct tree_step){*next, context};
    tree->depth = (size_t)(step - tree->path);
    return context;
}

uint32_t tree_path(struct tree *tree, struct unwinder *unwinder) {
    uint32_t context = unwinder->known_context;
    if (context) return unwinder->count ? tree_child(tree, context, unwinder->frames[0]) : context;
    context = whole_path(tree, unwinder->frames, unwinder->count);
    if (context && unwinder->memorable_count)
        unwind_remember(unwinder, tree->path[unwinder->memorable_count - 1].context);
    return context;
}

__attribute__((noinline)) static struct hs_value *add_value(struct tree *tree, uint32_t context,
                                                            struct metric *metric) {
    struct tree_slot *slot = make_room(tree, context, (uintptr_t)metric);
    struct hs_value record = {.context = context, .metric = slot ? define_metric(metric) : 0};
    struct stream *stream = &tree->values;
    if (!record.metric) return NULL;
    if (block_room(stream->block) < sizeof record &&
        !stream_advance(stream, HS_BLOCK_VALUES, tree->thread, sizeof record))
        return NULL;
    *slot = (struct tree_slot){(uintptr_t)metric, context, 0, block_end(stream->block)};
    tree->slots_used++;
    *slot->value = record;
    block_commit(stream->block, sizeof record);
    return slot->value;
}

bool tree_add(struct tree *tree, uint32_t context, struct metric *metric, uint64_t amount, uint64_t count) {
    struct hs_value *value = find(tree->slots, tree->slot_count, context, (uintptr_t)metric)->value;
    if (!value && !(value = add_value(tree, context, metric))) return false;
    value->total += amount;
    value->count += count;
    return true;
}
