/* Spends 40% in a function, 30% in an inlined one, 20% under qsort's callback, and 10% in two threads. */
#include "work.h"

#include <pthread.h>

FRAME void plain(void) { burn(0.6); }

INLINED void inlined(void) { burn(0.45); }

FRAME void holds_inlined(void) { inlined(); }

FRAME static int compare(const void *left, const void *right) {
    spin(20000);
    return *(const int *)left - *(const int *)right;
}

FRAME void sorts(void) {
    int numbers[32];
    FOR_SECONDS(0.3) {
        for (int i = 0; i < 32; i++) numbers[i] = i * 37 % 32;
        qsort(numbers, 32, sizeof *numbers, compare);
    }
}

FRAME void *in_thread(void *unused) {
    burn(0.075);
    return unused;
}

int main(void) {
    plain();
    holds_inlined();
    sorts();
    for (int i = 0; i < 2; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, in_thread, NULL);
        pthread_join(thread, NULL);
    }
    print_kernel_seconds();
}
