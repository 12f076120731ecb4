// Growing arrays, which are nearly all the memory that the decoder allocates.
#include <stdlib.h>

#include "decoder.h"

void *vector_append(struct hs_dwarf *dwarf, struct vector *vector, size_t item_size) {
    // Charging for the bytes makes the cap on work a cap on memory too.
    if (!spend(dwarf, item_size / 4)) return NULL;
    if (vector->count == vector->capacity) {
        size_t capacity = vector->capacity ? 2 * vector->capacity : 1;
        void *items = capacity <= MAX_TABLE_ROWS ? realloc(vector->items, capacity * item_size) : NULL;
        if (!items) {
            report_damage(dwarf, "it needs too much memory");
            return NULL;
        }
        vector->items = items;
        vector->capacity = capacity;
    }
    return memset((char *)vector->items + item_size * vector->count++, 0, item_size);
}
