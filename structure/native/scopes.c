// Finds the innermost function or inlined call at each address. Only scopes that hold an address reach the results.
#include "decoder.h"

struct open_scope {
    int depth;
    bool is_inlined;
    bool is_kept; // false for an abstract or discarded function, and for everything inlined into one
    int32_t row;  // in the results, or -1
    uint64_t declaration, entry;
    struct value call_file, call_line;
};

struct visitor {
    struct hs_dwarf *dwarf;
    struct unit *unit;
    struct query *query;
    size_t count;
    struct open_scope stack[MAX_NESTING]; // each lies deeper than the one before, so the walk's limit bounds it
};

static bool publish(struct visitor *visitor, struct open_scope *scope, int32_t parent) {
    struct hs_scope *row = APPEND(visitor->dwarf, &visitor->dwarf->scopes, struct hs_scope);
    if (!row) return false;
    *row = (struct hs_scope){
        .declaration = scope->declaration,
        .entry = scope->entry,
        .parent = parent,
        .call_file = file_index(visitor->dwarf, visitor->unit, scope->call_file),
        .call_line = line_number(scope->call_line.number),
    };
    scope->row = (int32_t)(visitor->dwarf->scopes.count - 1);
    return true;
}

// The innermost scope's row. Publishes it, after those of its callers that are still missing.
static int32_t innermost_row(struct visitor *visitor) {
    struct open_scope *stack = visitor->stack;
    size_t first = visitor->count - 1;
    while (first > 0 && stack[first].row < 0 && stack[first].is_inlined) first--;
    int32_t row = -1;
    for (size_t i = first; i < visitor->count; i++) {
        if (stack[i].row < 0 && !publish(visitor, &stack[i], row)) return -1;
        row = stack[i].row;
    }
    return row;
}

// Children are visited after their parents, so the last scope to claim an address is the innermost.
static void claim_code(struct visitor *visitor, struct open_scope *scope, const struct attributes *attributes) {
    struct ranges ranges = ranges_of(visitor->dwarf, visitor->unit, attributes);
    for (struct hs_range range; ranges_next(&ranges, &range);) {
        if (!scope->entry) scope->entry = range.start;
        scope->is_kept = true;
        struct hits hits = hits_in(visitor->dwarf, visitor->query, range);
        for (struct hs_location *hit; (hit = claim_next(visitor->query, &hits));) hit->scope = innermost_row(visitor);
    }
}

static void visit_scope(struct visitor *visitor, struct walk *walk) {
    bool is_inlined = walk->abbreviation->tag == DW_TAG_inlined_subroutine;
    bool is_kept = is_inlined && visitor->count > 0 && visitor->stack[visitor->count - 1].is_kept;
    struct open_scope *scope = &visitor->stack[visitor->count++];
    *scope = (struct open_scope){.depth = walk->depth,
                                 .is_inlined = is_inlined,
                                 .is_kept = is_kept,
                                 .row = -1,
                                 .declaration = visitor->unit->part->origin + walk->offset};
    if (is_inlined ? !is_kept : !walk->abbreviation->has_code) {
        walk_skip(walk);
        return;
    }
    struct attributes attributes;
    if (!walk_read(walk, &attributes)) return;
    uint64_t origin = value_reference(visitor->dwarf, visitor->unit, attributes.origin);
    if (is_inlined && origin) scope->declaration = origin;
    scope->call_file = attributes.call_file;
    scope->call_line = attributes.call_line;
    claim_code(visitor, scope, &attributes);
}

void visit_scopes(struct hs_dwarf *dwarf, struct unit *unit, struct query *query) {
    struct visitor visitor = {.dwarf = dwarf, .unit = unit, .query = query};
    // No subtree can be passed over: lambdas and contained procedures lie inside functions, and their code does not.
    for (struct walk walk = walk_from(dwarf, unit, unit->entries.position); walk_next(&walk);) {
        while (visitor.count > 0 && visitor.stack[visitor.count - 1].depth >= walk.depth) visitor.count--;
        uint64_t tag = walk.abbreviation->tag;
        if (tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine)
            visit_scope(&visitor, &walk);
        else
            walk_skip(&walk);
    }
}
