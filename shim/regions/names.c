#include "regions/names.h"

#include "core/labels.h"
#include "core/sys.h"

enum { SLOTS = 1 << 14 };
_Static_assert(SLOTS > HS_MOST_REGION_NAMES * 3 / 2, "probes stay short");

static struct label unnamed_label = {.name = "<unnamed>", .kind = HS_LABEL_REGION};
static struct label other_label = {.name = "<other regions>", .kind = HS_LABEL_REGION};

/* Finds a label without adding one, which label_for cannot. */
static struct label *slots[SLOTS];
static uint32_t name_count;

static bool is_called(const struct label *label, const char *name, size_t bytes) {
    for (size_t i = 0; i < bytes; i++)
        if (label->name[i] != name[i]) return false;
    return !label->name[bytes];
}

__attribute__((noinline)) static struct label *new_label(const char *name, size_t bytes) {
    char shortened[HS_LONGEST_REGION_NAME + 1];
    for (size_t i = 0; i <= bytes; i++) shortened[i] = (char)(i < bytes ? name[i] : 0);
    return label_for(HS_LABEL_REGION, shortened, NULL, 0);
}

struct label *region_named(const char *name) {
    if (!name || !*name) return &unnamed_label;
    uint64_t hash = 0;
    size_t bytes = 0;
    for (; name[bytes] && bytes < HS_LONGEST_REGION_NAME; bytes++) hash = hash * 131 + (uint8_t)name[bytes];
    for (size_t index = hash_mix(0, hash) >> 32;; index++) {
        struct label **slot = &slots[index % SLOTS], *label = LOAD(*slot);
        if (!label) {
            struct label *fresh = LOAD(name_count) < HS_MOST_REGION_NAMES ? new_label(name, bytes) : NULL;
            if (!fresh) return &other_label;
            if (__atomic_compare_exchange_n(slot, &label, fresh, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE)) {
                FETCH_ADD(name_count, 1);
                return fresh;
            }
        }
        if (is_called(label, name, bytes)) return label;
    }
}
