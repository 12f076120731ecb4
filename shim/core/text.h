/* Builds and reads short strings without stdio. Everything here may run in a signal handler. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* A zero-terminated string in a fixed buffer. What does not fit is left off. */
struct text {
    char *data;
    size_t capacity, length;
};

#define TEXT_IN(buffer) ((buffer)[0] = 0, (struct text){buffer, sizeof(buffer), 0})

static inline void text_add_bytes(struct text *text, const char *bytes, size_t count) {
    for (size_t i = 0; i < count && text->length + 1 < text->capacity; i++) text->data[text->length++] = bytes[i];
    text->data[text->length] = 0;
}

static inline void text_add(struct text *text, const char *string) { text_add_bytes(text, string, strlen(string)); }

static inline void text_add_number(struct text *text, uint64_t value, unsigned base) {
    char digits[20];
    size_t first = sizeof digits;
    do digits[--first] = "0123456789abcdef"[value % base];
    while (value /= base);
    text_add_bytes(text, digits + first, sizeof digits - first);
}

/* Reads decimal digits, and moves past them and the one separator that follows. */
static inline uint64_t text_take_number(const char **position) {
    uint64_t value = 0;
    for (; **position >= '0' && **position <= '9'; ++*position) value = value * 10 + (uint64_t)(**position - '0');
    if (**position) ++*position;
    return value;
}

/* The rest of the string after the prefix, or NULL if it starts otherwise. */
static inline const char *text_after(const char *string, const char *prefix, size_t prefix_bytes) {
    for (size_t i = 0; i < prefix_bytes; i++)
        if (string[i] != prefix[i]) return NULL;
    return string + prefix_bytes;
}
