#include "unwind/rules.h"

#include "unwind/evaluate.h"

struct cached_rule rule_cache[(1 << RULE_CACHE_BITS) + RULE_CACHE_PROBES] __attribute__((aligned(64)));

static struct label signal_label = {.name = "<signal>"};
static struct label coroutine_label = {.name = "<coroutine>"};
static struct label unknown_label = {.name = "<unknown code>"};

static uintptr_t coroutine_return;

extern const char own_image[] __asm__("__ehdr_start") __attribute__((visibility("hidden")));
static bool is_the_shim(const struct module *module) { return module->bias == (uintptr_t)own_image; }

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

static enum rule_kind simplify(const struct table_entry *entry, struct rule *rule) {
    const struct table_row *row = &entry->row;
    const struct place *return_address = &row->saved[entry->return_column], *fp = &row->saved[REGISTER_FP];
    if (return_address->kind == PLACE_UNDEFINED) return RULE_ROOT;
    if (row->saved[REGISTER_SP].kind != PLACE_UNCHANGED) return RULE_COMPLEX;
    bool return_is_stored = slot_of(return_address, &rule->return_slot);
    if (return_is_stored && is_realigned(row, &rule->cfa_offset)) return RULE_REALIGNED;

    rule->cfa_offset = (int32_t)row->cfa.offset;
    if (row->cfa.kind != PLACE_IS_REGISTER || rule->cfa_offset != row->cfa.offset) return RULE_COMPLEX;
    if (fp->kind != PLACE_UNCHANGED && !slot_of(fp, &rule->fp_slot)) return RULE_COMPLEX;
    if (return_is_stored && row->cfa.number == REGISTER_SP) return RULE_FROM_SP;
    if (return_is_stored && row->cfa.number == REGISTER_FP) return RULE_FROM_FP;
    bool in_link_register = !CALLS_PUSH_RETURN && return_address->kind == PLACE_UNCHANGED &&
                            entry->return_column == REGISTER_RETURN && row->cfa.number == REGISTER_SP;
    return in_link_register ? RULE_LINK_REGISTER : RULE_COMPLEX;
}

static void remember(uint64_t key, const struct rule *rule) {
    static uint32_t evictions;
    struct cached_rule *home = rule_cache_home(key), *entry = home;
    while (entry < home + RULE_CACHE_PROBES && LOAD(entry->rule.details) >> 32 == rule->generation) entry++;
    if (entry == home + RULE_CACHE_PROBES) entry = home + FETCH_ADD(evictions, 1) % RULE_CACHE_PROBES;
    STORE(entry->rule.code, rule->code);
    STORE(entry->rule.offsets, rule->offsets);
    STORE(entry->rule.details, rule->details);
    STORE(entry->check, key ^ rule->code ^ rule->offsets ^ rule->details);
}

static void describe(const struct module *module, uintptr_t address, struct rule *rule) {
    struct table_entry entry;
    rule->code = is_the_shim(module) ? 0 : frame_in_module(module->number, address - module->bias);
    if (!tables_find(module->unwind_index, module->unwind_tables, address, &entry)) return;
    rule->kind = simplify(&entry, rule);
    rule->into_function = (uint32_t)(address - entry.function);
}

bool rule_at(uintptr_t pc, bool interrupted, bool *list_is_fresh, struct rule *rule) {
    uint64_t key = rule_key(pc, interrupted);
    uint32_t generation = LOAD(modules_generation);
    if (rule_cache_find(key, generation, rule)) return true;

    *rule = (struct rule){.code = frame_of_label(&unknown_label), .kind = RULE_NO_TABLES, .generation = generation};
    uintptr_t address = instruction_address(pc, interrupted), target;
    enum return_site site = machine_return_site(pc, &target);
    if (site == SITE_SIGNAL_RETURN) {
        rule->code = frame_of_label(&signal_label);
        rule->kind = RULE_SIGNAL;
    } else if (pc == coroutine_return) {
        rule->code = frame_of_label(&coroutine_label);
        rule->kind = RULE_ROOT;
    } else {
        if (!interrupted && site == SITE_INVALID) return false;
        const struct module *module = module_at(address, list_is_fresh);
        if (!module) return true; /* not remembered, since a library may yet be loaded there */
        describe(module, address, rule);
    }
    remember(key, rule);
    return true;
}
