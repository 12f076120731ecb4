/* The shim's own, hidden copies of the memory functions that compilers call. libc's may be interposed by a sanitizer or
 * by the program, whose versions need not work in a signal handler or before their constructors. */
#include <stddef.h>
#include <stdint.h>

void *memcpy(void *to, const void *from, size_t bytes);
void *memmove(void *to, const void *from, size_t bytes);
void *memset(void *to, int value, size_t bytes);
int memcmp(const void *left, const void *right, size_t bytes);
int bcmp(const void *left, const void *right, size_t bytes);
size_t strlen(const char *text);

__asm__(".hidden memcpy, memmove, memset, memcmp, bcmp, strlen");

/* Volatile, or the compiler turns each loop back into a call to the function itself. */
typedef volatile unsigned char byte;
typedef volatile uint64_t word __attribute__((aligned(1), may_alias));

void *memcpy(void *to, const void *from, size_t bytes) {
    size_t done = 0;
    for (; bytes - done >= sizeof(word); done += sizeof(word))
        *(word *)((char *)to + done) = *(const word *)((const char *)from + done);
    for (; done < bytes; done++) ((byte *)to)[done] = ((const byte *)from)[done];
    return to;
}

void *memmove(void *to, const void *from, size_t bytes) {
    if (to < from)
        for (size_t done = 0; done < bytes; done++) ((byte *)to)[done] = ((const byte *)from)[done];
    else
        while (bytes--) ((byte *)to)[bytes] = ((const byte *)from)[bytes];
    return to;
}

void *memset(void *to, int value, size_t bytes) {
    size_t done = 0;
    for (; bytes - done >= sizeof(word); done += sizeof(word))
        *(word *)((char *)to + done) = (unsigned char)value * 0x0101010101010101;
    for (; done < bytes; done++) ((byte *)to)[done] = (unsigned char)value;
    return to;
}

int memcmp(const void *left, const void *right, size_t bytes) {
    for (size_t done = 0; done < bytes; done++) {
        int difference = ((const byte *)left)[done] - ((const byte *)right)[done];
        if (difference) return difference;
    }
    return 0;
}

int bcmp(const void *left, const void *right, size_t bytes) {
    return ((int (*volatile)(const void *, const void *, size_t))memcmp)(left, right, bytes);
}

size_t strlen(const char *text) {
    size_t length = 0;
    while (((const byte *)text)[length]) length++;
    return length;
}
