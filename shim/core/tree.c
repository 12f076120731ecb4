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

/* The free slot for a new key, or NULL if memory has run out. */
static struct tree_slot *make_room(struct tree *tree, uint32_t parent, uint64_t key) {
    if (tree->slots_used >= tree->slot_count / 2) {
        size_t count = max_u64(tree->slot_count * 2, 1024);
        struct tree_slot *slots = sys_allocate(count * sizeof *slots);
        if (!slots) return NULL;
        for (const struct tree_slot *old = tree->slots; old < tree->slots + tree->slot_count; old++)
            if (old->key) *tree_probe(slots, count, old->parent, old->key) = *old;
        free_slots(tree);
        tree->slots = slots;
        tree->slot_count = count;
    }
    return tree_slot(tree, parent, key);
}

/* A key for what does not fit one word. It has a module number that no frame has. */
static uint64_t hashed_key(uint64_t first, uint64_t second, uint64_t third) {
    return hash_mix(hash_mix(hash_mix(0, first), second), third) | (uint64_t)1 << 63;
}

static uint64_t next_context_id(const struct hs_block *block) {
    return block->base + block->used / sizeof(struct hs_context);
}

static uint32_t write_context(struct tree *tree, struct hs_context record) {
    struct stream *stream = &tree->contexts;
    bool is_full = block_room(stream->block) < sizeof record;
    /* A parent in another tree may have a later id than this block has to give. The new block starts small again. */
    if (is_full || next_context_id(stream->block) <= record.parent) {
        if (!is_full) stream->total_bytes = 0;
        if (!stream_advance(stream, HS_BLOCK_CONTEXTS, tree->thread, sizeof record)) return 0;
        stream->block->base = FETCH_ADD(store_header->next_context, block_room(stream->block) / sizeof record);
    }
    uint32_t id = (uint32_t)next_context_id(stream->block);
    *(struct hs_context *)block_end(stream->block) = record;
    block_commit(stream->block, sizeof record);
    return id;
}

__attribute__((noinline)) static uint32_t add_child(struct tree *tree, uint32_t parent, uint64_t key, frame code,
                                                    uint64_t address) {
    if (frame_module_number(code) == GRAFT_MODULE_NUMBER) return (uint32_t)address;
    if (frame_line(code)) address = frame_line(code)->as_label.line;
    struct tree_slot *slot = make_room(tree, parent, key);
    uint32_t origin = slot ? define_origin(frame_origin(code)) : 0;
    uint32_t context = origin ? write_context(tree, (struct hs_context){address, parent, origin}) : 0;
    if (!context) return 0;
    *slot = (struct tree_slot){key, parent, context, NULL};
    tree->slots_used++;
    return context;
}

uint32_t tree_child(struct tree *tree, uint32_t parent, frame code) {
    uint32_t context = tree_find_child(tree, parent, code);
    return context ? context : add_child(tree, parent, code, code, frame_module_number(code) ? frame_address(code) : 0);
}

uint32_t tree_child_at(struct tree *tree, uint32_t parent, struct label *label, uint64_t address) {
    uint64_t key = hashed_key(frame_of_label(label), address, 0);
    uint32_t context = tree_find_child(tree, parent, key);
    return context ? context : add_child(tree, parent, key, frame_of_label(label), address);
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

void *tree_add_record(struct tree *tree, struct stream *stream, enum hs_block_kind kind, uint32_t context, uint64_t key,
                      const void *record, size_t bytes) {
    struct tree_slot *slot = make_room(tree, context, key);
    if (!slot || (block_room(stream->block) < bytes && !stream_advance(stream, kind, tree->thread, bytes))) return NULL;
    *slot = (struct tree_slot){key, context, 0, block_end(stream->block)};
    tree->slots_used++;
    memcpy(slot->record, record, bytes);
    block_commit(stream->block, bytes);
    return slot->record;
}

__attribute__((noinline)) static struct hs_value *add_value(struct tree *tree, uint32_t context,
                                                            struct metric *metric) {
    struct hs_value record = {.context = context, .metric = define_metric(metric)};
    return record.metric ? tree_add_record(tree, &tree->values, HS_BLOCK_VALUES, context, (uintptr_t)metric, &record,
                                           sizeof record)
                         : NULL;
}

bool tree_add(struct tree *tree, uint32_t context, struct metric *metric, uint64_t amount, uint64_t count) {
    struct hs_value *value = tree_slot(tree, context, (uintptr_t)metric)->record;
    if (!value && !(value = add_value(tree, context, metric))) return false;
    value->total += amount;
    value->count += count;
    return true;
}

struct hs_tally *tree_tally(struct tree *tree, const struct hs_tally *blank) {
    uint64_t key = hashed_key((uint64_t)blank->kind << 56 | (uint64_t)blank->resident_blocks << 32 | blank->device,
                              (uint64_t)blank->block_threads << 32 | blank->registers,
                              (uint64_t)blank->static_shared_bytes << 32 | blank->dynamic_shared_bytes);
    struct hs_tally *tally = tree_slot(tree, blank->context, key)->record;
    return tally ? tally
                 : tree_add_record(tree, &tree->tallies, HS_BLOCK_TALLIES, blank->context, key, blank, sizeof *blank);
}

struct hs_bin *tree_new_bin(struct tree *tree, uint32_t context, enum hs_bin_kind kind, uint32_t key) {
    struct hs_bin blank = {context, kind, key, 0, 0};
    return tree_add_record(tree, &tree->bins, HS_BLOCK_BINS, context, tree_bin_key(kind, key), &blank, sizeof blank);
}
