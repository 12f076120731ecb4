#include "core/modules.h"

#include <dlfcn.h>
#include <link.h>

#include "core/image.h"
#include "core/memory.h"
#include "core/real.h"

/* Code beyond these limits is <unknown code>. Larger tables would weigh on programs that lock their memory. */
enum { MOST_LOADED = 4096, MOST_MODULES = 4096, MOST_NAMESPACES = 16 };

uint32_t modules_generation = 1;

/* Our copy of one entry in the loader's list. Threads read these while another rewrites them, so an entry is only a
 * hint: what it leads to is checked against memory. */
struct listing {
    uintptr_t bias, dynamic, name, start;
    struct module *module; /* NULL if it could not be read */
    uint32_t generation;   /* when `module` was set */
};

/* The loader's struct r_debug, as glibc 2.35 extends it for dlmopen. */
struct loader_namespace {
    struct r_debug list;
    uintptr_t next;
};

static uintptr_t first_namespace;
static struct listing listings[MOST_LOADED];
static uint32_t listing_count;
static bool listing_in_progress;
static uint32_t listed_generation;
/* The loader appends, so a list is unchanged for as long as its last entry is. */
static struct {
    uintptr_t address;
    struct link_map copy;
} last_entries[MOST_NAMESPACES];

static struct module modules[MOST_MODULES];
static uint32_t module_count;

void modules_init(void) {
    /* An executable that names _r_debug gets a stale copy of it, so DT_DEBUG comes first. */
    first_namespace = (uintptr_t)&_r_debug;
    for (const Elf64_Dyn *entry = _r_debug.r_map ? _r_debug.r_map->l_ld : NULL; entry && entry->d_tag; entry++)
        if (entry->d_tag == DT_DEBUG && entry->d_un.d_ptr) first_namespace = entry->d_un.d_ptr;
    image_init();
}

const struct link_map *modules_first_loaded(void) { return ((const struct r_debug *)first_namespace)->r_map; }

void modules_after_fork(void) {
    if (listing_in_progress) modules_generation++;
    listing_in_progress = false;
}

/* The first link map of each namespace. */
static size_t read_namespaces(uintptr_t heads[MOST_NAMESPACES]) {
    size_t count = 0;
    for (uintptr_t address = first_namespace; address && count < MOST_NAMESPACES;) {
        /* These stay in the loader's own data. */
        const volatile struct loader_namespace *space = (const void *)address;
        heads[count++] = (uintptr_t)space->list.r_map;
        address = space->list.r_version >= 2 ? space->next : 0;
    }
    return count;
}

static bool lists_have_changed(const uintptr_t *heads, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (!heads[i]) continue;
        struct link_map now = {0};
        if (!memory_copy(&now, last_entries[i].address, sizeof now)) return true;
        const struct link_map *then = &last_entries[i].copy;
        if (now.l_next || now.l_addr != then->l_addr || now.l_ld != then->l_ld || now.l_name != then->l_name)
            return true;
    }
    return false;
}

static void copy_lists(const uintptr_t *heads, size_t count) {
    uint32_t total = 0;
    for (size_t i = 0; i < count; i++) {
        struct link_map entry = {0};
        uintptr_t previous = 0;
        for (uintptr_t address = heads[i]; address && total < MOST_LOADED; address = (uintptr_t)entry.l_next) {
            /* Another thread may have freed the entry, and what is there now may lead anywhere, or in a circle. */
            if (!memory_copy(&entry, address, sizeof entry) || (uintptr_t)entry.l_prev != previous) break;
            previous = address;
            struct listing found = {
                entry.l_addr, (uintptr_t)entry.l_ld, (uintptr_t)entry.l_name, entry.l_addr, NULL, 0};
            struct listing *listing = &listings[total++];
            if (listing->bias != found.bias || listing->dynamic != found.dynamic || listing->name != found.name) {
                if (listing > listings) found.start = image_start(found.bias, found.dynamic);
                *listing = found;
            }
            last_entries[i].address = address;
            last_entries[i].copy = entry;
        }
    }
    STORE(listing_count, total);
}

/* Returns false if another thread is at it. */
static bool refresh_listings(void) {
    if (__atomic_exchange_n(&listing_in_progress, true, __ATOMIC_ACQUIRE)) return false;
    uint32_t generation = LOAD(modules_generation);
    uintptr_t heads[MOST_NAMESPACES];
    size_t count = read_namespaces(heads);
    if (generation != listed_generation || lists_have_changed(heads, count)) copy_lists(heads, count);
    STORE(listed_generation, generation);
    STORE(listing_in_progress, false);
    return true;
}

static struct module *intern(const struct module *found) {
    uint32_t count = (uint32_t)min_u64(LOAD(module_count), MOST_MODULES);
    for (struct module *module = modules; module < modules + count; module++) {
        if (LOAD(module->number) && module->bias == found->bias && module->fingerprint == found->fingerprint &&
            module->name_hash == found->name_hash) {
            STORE(module->name, found->name);
            return module;
        }
    }
    uint32_t index = count < MOST_MODULES ? FETCH_ADD(module_count, 1) : count;
    if (index >= MOST_MODULES) return NULL;
    modules[index] = *found;
    STORE(modules[index].number, index + 1);
    return &modules[index];
}

static struct module *listed_module_at(uintptr_t address) {
    struct listing *nearest = NULL;
    for (struct listing *listing = listings, *end = listings + LOAD(listing_count); listing < end; listing++)
        if (listing->start <= address && (!nearest || listing->start > nearest->start)) nearest = listing;
    if (!nearest) return NULL;

    uint32_t generation = LOAD(listed_generation);
    if (LOAD(nearest->generation) != generation) {
        struct module found = {.bias = nearest->bias, .name = nearest->name};
        bool is_there = image_read(&found, nearest->start, nearest->dynamic, nearest == listings);
        STORE(nearest->module, is_there ? intern(&found) : NULL);
        STORE(nearest->generation, generation);
    }
    struct module *module = LOAD(nearest->module);
    if (!module || address < module->code_start || address >= module->code_end) return NULL;
    if (image_is_still_loaded(module)) return module;
    /* It went without our dlclose wrapper, as glibc's own plug-ins do. */
    FETCH_ADD(modules_generation, 1);
    return NULL;
}

struct module *module_at(uintptr_t address, bool *list_is_fresh) {
    /* After an unload, a listing's name may be that of the library that was there before. */
    bool list_is_usable = *list_is_fresh || LOAD(listed_generation) == LOAD(modules_generation);
    struct module *module = list_is_usable ? listed_module_at(address) : NULL;
    if (module || *list_is_fresh) return module;
    /* Threads that start together all need the first copy of the list. */
    enum { ATTEMPTS = 20, PAUSE_NS = 50000 };
    for (int attempt = 0; attempt < ATTEMPTS && !refresh_listings(); attempt++)
        SYS(nanosleep, &(struct timespec){.tv_nsec = PAUSE_NS}, NULL);
    *list_is_fresh = true;
    return listed_module_at(address);
}

void modules_visit_all(void (*visit)(const struct module *)) {
    signal_mask mask = signals_block_all();
    uint32_t count = refresh_listings() ? LOAD(listing_count) : 0;
    for (struct listing *listing = listings; listing < listings + count; listing++) {
        listed_module_at(listing->start);
        const struct module *module = LOAD(listing->module);
        if (module) visit(module);
    }
    signals_restore(mask);
}

struct module *module_numbered(uint32_t number) {
    return &modules[number - 1];
}

WRAPS(dlclose);

EXPORT int dlclose(void *handle) {
    int result = REAL(dlclose)(handle);
    FETCH_ADD(modules_generation, 1);
    return result;
}
