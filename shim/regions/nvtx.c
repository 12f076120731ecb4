/* NVIDIA's tools extension. Each copy of it in the process asks the library in NVTX_INJECTION64_PATH to fill in its
 * tables of functions, whose layout is fixed. */
#include <wchar.h>

#include "core/labels.h"
#include "core/process.h"
#include "core/sys.h"
#include "core/text.h"
#include "regions/regions.h"

enum { CALLBACKS_TABLE = 1, CORE_MODULE = 1, DOMAINS_MODULE = 5 };
enum { NARROW_MESSAGE = 1, WIDE_MESSAGE, REGISTERED_MESSAGE };

struct attributes {
    uint16_t version, bytes;
    uint32_t category, colour_type, colour, payload_type, reserved;
    uint64_t payload;
    int32_t message_type;
    void *message;
};

typedef void (*function)(void);

struct callbacks {
    size_t bytes;
    int (*functions_of)(int module, function ***slots, unsigned *count);
};

/* A domain's handle is a label with its name, and a registered string's is that of its region. */
static const struct label default_domain;

static void add_wide(struct text *text, const wchar_t *letters) {
    for (; letters && *letters && text->length + 1 < text->capacity; letters++) {
        uint32_t code = (uint32_t)*letters > 0x10ffff ? 0xfffd : (uint32_t)*letters;
        size_t more = (size_t)(code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
        char bytes[4] = {(char)(more ? 0xff80 >> more | code >> 6 * more : code)};
        for (size_t i = 1; i <= more; i++) bytes[i] = (char)(0x80 | (code >> 6 * (more - i) & 0x3f));
        text_add_bytes(text, bytes, more + 1);
    }
}

static struct label *name_in(const struct label *domain, const char *narrow, const wchar_t *wide) {
    if (!domain && !wide) return region_named(narrow);
    char buffer[HS_LONGEST_REGION_NAME + 1];
    struct text name = TEXT_IN(buffer);
    if (domain) text_add(&name, domain->name), text_add(&name, ":");
    if (narrow) text_add(&name, narrow);
    add_wide(&name, wide);
    return region_named(buffer);
}

static struct label *name_of(const struct label *domain, const struct attributes *event) {
    int32_t type = event && event->bytes >= sizeof *event && event->message ? event->message_type : 0;
    if (type == REGISTERED_MESSAGE) return event->message;
    return name_in(domain, type == NARROW_MESSAGE ? event->message : NULL,
                   type == WIDE_MESSAGE ? event->message : NULL);
}

#define CALL_SITE __builtin_return_address(0)

static uint64_t start(struct label *name, const void *call_site) {
    static uint64_t started;
    uint64_t key = FETCH_ADD(started, 1) + 1;
    region_start(key, name, call_site);
    return key;
}

static uint64_t start_event(const struct attributes *event) { return start(name_of(NULL, event), CALL_SITE); }
static uint64_t start_narrow(const char *name) { return start(name_in(NULL, name, NULL), CALL_SITE); }
static uint64_t start_wide(const wchar_t *name) { return start(name_in(NULL, NULL, name), CALL_SITE); }
static void end(uint64_t key) { region_stop(key, CALL_SITE); }

static int push(const struct label *domain, struct label *name, const void *call_site) {
    return region_push(domain ? domain : &default_domain, name, call_site);
}

static int push_event(const struct attributes *event) { return push(NULL, name_of(NULL, event), CALL_SITE); }
static int push_narrow(const char *name) { return push(NULL, name_in(NULL, name, NULL), CALL_SITE); }
static int push_wide(const wchar_t *name) { return push(NULL, name_in(NULL, NULL, name), CALL_SITE); }
static int pop(void) { return region_pop(&default_domain, NULL, CALL_SITE); }

static uint64_t start_in(const struct label *domain, const struct attributes *event) {
    return start(name_of(domain, event), CALL_SITE);
}

static void end_in(const struct label *domain, uint64_t key) {
    (void)domain;
    region_stop(key, CALL_SITE);
}

static int push_in(const struct label *domain, const struct attributes *event) {
    return push(domain, name_of(domain, event), CALL_SITE);
}

static int pop_in(const struct label *domain) { return region_pop(domain ? domain : &default_domain, NULL, CALL_SITE); }

static struct label *register_narrow(const struct label *domain, const char *name) {
    return name_in(domain, name, NULL);
}

static struct label *register_wide(const struct label *domain, const wchar_t *name) {
    return name_in(domain, NULL, name);
}

static struct label *domain_narrow(const char *name) {
    return name && *name ? label_for(HS_LABEL_PLACEHOLDER, name, NULL, 0) : NULL;
}

static struct label *domain_wide(const wchar_t *letters) {
    char buffer[HS_LONGEST_REGION_NAME + 1];
    struct text name = TEXT_IN(buffer);
    add_wide(&name, letters);
    return domain_narrow(buffer);
}

/* By NVTX's numbers. It makes the others do nothing. */
static const function core_functions[] = {
    [4] = (function)start_event, [5] = (function)start_narrow, [6] = (function)start_wide, [7] = (function)end,
    [8] = (function)push_event,  [9] = (function)push_narrow,  [10] = (function)push_wide, [11] = (function)pop,
};
static const function domain_functions[] = {
    [2] = (function)start_in,       [3] = (function)end_in,           [4] = (function)push_in,
    [5] = (function)pop_in,         [10] = (function)register_narrow, [11] = (function)register_wide,
    [12] = (function)domain_narrow, [13] = (function)domain_wide,
};

static void fill(const struct callbacks *callbacks, int module, const function *ours, size_t our_count) {
    function **slots = NULL;
    unsigned count = 0;
    if (!callbacks->functions_of(module, &slots, &count) || !slots) return;
    for (size_t i = 0; i < min_u64(count, our_count); i++)
        if (ours[i] && slots[i]) *slots[i] = ours[i];
}

EXPORT int InitializeInjectionNvtx2(const void *(*table_of)(uint32_t));

int InitializeInjectionNvtx2(const void *(*table_of)(uint32_t)) {
    const struct callbacks *callbacks = process_has_file() ? table_of(CALLBACKS_TABLE) : NULL;
    if (!callbacks || callbacks->bytes < sizeof *callbacks) return 0;
    fill(callbacks, CORE_MODULE, core_functions, COUNT(core_functions));
    fill(callbacks, DOMAINS_MODULE, domain_functions, COUNT(domain_functions));
    return 1;
}
