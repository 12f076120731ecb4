#include "unwind/rules.h"

#include "unwind/evaluate.h"

struct cached_rule rule_cache[RULE_CACHE_SIZE + RULE_CACHE_PROBES] __attribute__((aligned(64)));

static struct label signal_label = {.name = "<signal>"};
static struct label coroutine_label = {.name = "<coroutine>"};
static struct label unknown_label = {.name = "<unknown code>"};

static uintptr_t coroutine_return;

void rules_init(void) {
    /* glibc does not export the code that a coroutine's function returns to. */
    static uint64_t stack[32];
    static ucontext_t context = {.uc_stack = {.ss_sp = stack, .ss_size = sizeof stack}};
    makecontext(&context, rules_init, 0);
    coroutine_return = machine_coroutine_return(&context);
}

static bool slot_of(const struct place *place, int16_t *slot) {
    if (place->kind != PLACE_AT_OFFSET || place->offset % 8 || place->offset >= 0 || place->offset / 8 < INT16_MIN)
        return false;
    *slot = (int16_t)(place->offset / 8);
    return true;
}

/* Reads an expression's opening `fp + offset`. */
static int64_t take_fp_offset(struct cursor *expression) {
    if (cursor_byte(expression) != OP_BREG0 + REGISTER_FP) cursor_fail(expression);
    return cursor_sleb(expression);
}

/* GCC's frame for a function that both aligns its stack, as AVX code does, and allocates on it. */
static bool is_realigned(const struct table_row *row, int32_t *cfa_offset) {
    if (row->cfa.kind != PLACE_IS_EXPRESSION || row->saved[REGISTER_FP].kind != PLACE_AT_EXPRESSION) return false;
    struct cursor cfa = place_expression(&row->cfa), fp = place_expression(&row->saved[REGISTER_FP]);
    int64_t offset = take_fp_offset(&cfa);
    *cfa_offset = (int32_t)offset;
    return *cfa_offset == offset && cursor_byte(&cfa) == OP_DEREF && !cursor_left(&cfa) && take_fp_offset(&fp) == 0 &&
           !fp.failed && !cursor_left(&fp);
}

static enum rule_kind simplify(const struct table_entry *entry, uint64_t *offsets) {
    const struct table_row *row = &entry->row;
    const struct place *return_address = &row->saved[entry->return_column], *fp = &row->saved[REGISTER_FP];
    if (return_address->kind == PLACE_UNDEFINED) return RULE_ROOT;
    if (row->saved[REGISTER_SP].kind != PLACE_UNCHANGED) return RULE_COMPLEX;
    int16_t return_slot = 0, fp_slot = 0;
    int32_t cfa_offset;
    bool return_is_stored = slot_of(return_address, &return_slot);
    if (return_is_stored && is_realigned(row, &cfa_offset)) {
        *offsets = rule_offsets(cfa_offset, return_slot, 0);
        return RULE_REALIGNED;
    }

    cfa_offset = (int32_t)row->cfa.offset;
    if (row->cfa.kind != PLACE_IS_REGISTER || cfa_offset != row->cfa.offset) return RULE_COMPLEX;
    if (fp->kind != PLACE_UNCHANGED && !slot_of(fp, &fp_slot)) return RULE_COMPLEX;
    *offsets = rule_offsets(cfa_offset, return_slot, fp_slot);
    if (return_is_stored && row->cfa.number == REGISTER_SP) return RULE_FROM_SP;
    if (return_is_stored && row->cfa.number == REGISTER_FP) return RULE_FROM_FP;
    bool in_link_register = !CALLS_PUSH_RETURN && return_address->kind == PLACE_UNCHANGED &&
                            entry->return_column == REGISTER_RETURN && row->cfa.number == REGISTER_SP;
    return in_link_register ? RULE_LINK_REGISTER : RULE_COMPLEX;
}

static void remember(uint64_t key, struct rule rule) {
    static uint32_t evictions;
    volatile struct cached_rule *home = rule_cache_home(key), *entry = home;
    while (entry < home + RULE_CACHE_PROBES && rule_generation(entry->rule) == rule_generation(rule)) entry++;
    if (entry == home + RULE_CACHE_PROBES) entry = home + FETCH_ADD(evictions, 1) % RULE_CACHE_PROBES;
    entry->rule = rule;
    entry->check = key ^ rule.code ^ rule.offsets ^ rule.details;
}

static struct rule rule_in_module(const struct module *module, uintptr_t address, bool interrupted,
                                  uint32_t generation) {
    struct rule rule = {.code = module->is_ours ? 0 : frame_in_module(module->number, address - module->bias)};
    if (module->shown_as) rule.code = interrupted ? frame_of_label(module->shown_as) : 0;
    struct table_entry entry;
    if (!tables_find(module->unwind_index, module->unwind_tables, address, &entry)) {
        rule.details = rule_details(RULE_NO_TABLES, 0, generation);
        return rule;
    }
    rule.details = rule_details(simplify(&entry, &rule.offsets), address - entry.function, generation);
    /* The link register is right even if the stack has moved, so nothing else would show the tables to be wrong. */
    if (entry.is_blank && rule_kind(rule) == RULE_LINK_REGISTER)
        rule.offsets = rule_offsets(machine_leaf_frame_bytes(entry.function, address), 0, 0);
    return rule;
}

static struct rule rule_of_label(struct label *label, enum rule_kind kind, uint32_t generation) {
    return (struct rule){.code = frame_of_label(label), .details = rule_details(kind, 0, generation)};
}

bool rule_at(uintptr_t pc, bool interrupted, bool *list_is_fresh, struct rule *rule) {
    uint64_t key = rule_key(pc, interrupted);
    uint32_t generation = LOAD(modules_generation);
    if (rule_cache_find(key, generation, rule)) return true;

    uintptr_t address = instruction_address(pc, interrupted), target;
    enum return_site site = machine_return_site(pc, &target);
    if (site == SITE_SIGNAL_RETURN) {
        *rule = rule_of_label(&signal_label, RULE_SIGNAL, generation);
    } else if (pc == coroutine_return) {
        *rule = rule_of_label(&coroutine_label, RULE_ROOT, generation);
    } else {
        if (!interrupted && site == SITE_INVALID) return false;
        const struct module *module = module_at(address, list_is_fresh);
        *rule = module ? rule_in_module(module, address, interrupted, generation)
                       : rule_of_label(&unknown_label, RULE_NO_TABLES, generation);
        if (!module) return true; /* not remembered, since a library may yet be loaded there */
    }
    remember(key, *rule);
    return true;
}
