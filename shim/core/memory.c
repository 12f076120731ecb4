#include "core/memory.h"

#include <string.h>
#include <sys/uio.h>

/* The kernel reads the new mask before it checks `how`, so the error tells whether the page is readable. */
bool page_is_readable(uintptr_t page) {
    return page && SYS(rt_sigprocmask, -1, page, NULL, sizeof(signal_mask)) == -EINVAL;
}

/* Where process_vm_readv is forbidden or missing. Another thread could unmap a page between the two steps. */
__attribute__((no_sanitize("address"))) static bool probe_and_copy(void *to, uintptr_t from, size_t bytes) {
    if (from + bytes < from) return false;
    for (uintptr_t page = from & -(uintptr_t)SMALLEST_PAGE; page < from + bytes; page += SMALLEST_PAGE)
        if (!page_is_readable(page)) return false;
    memcpy(to, (const void *)from, bytes);
    return true;
}

bool memory_copy(void *to, uintptr_t from, size_t bytes) {
    static bool kernel_refuses;
    if (!LOAD(kernel_refuses)) {
        struct iovec local = {to, bytes}, remote = {(void *)from, bytes};
        /* The thread's id, since the process's stands for a main thread that may have exited. */
        long tid = SYS(gettid);
        long copied = SYS(process_vm_readv, tid, &local, 1, &remote, 1, 0);
        if (copied >= 0 || copied == -EFAULT || copied == -EINVAL) return copied == (long)bytes;
        STORE(kernel_refuses, true);
    }
    return probe_and_copy(to, from, bytes);
}

size_t memory_copy_string(char *to, size_t capacity, uintptr_t from) {
    for (size_t length = 0; length < capacity;) {
        size_t piece = min_u64(capacity - length, SMALLEST_PAGE - (from + length) % SMALLEST_PAGE);
        if (!memory_copy(to + length, from + length, piece)) break;
        for (size_t end = length + piece; length < end; length++)
            if (!to[length]) return length;
    }
    to[0] = 0;
    return 0;
}

bool memory_read_word(struct memory_window *window, uintptr_t address, uint64_t *word) {
    if (address % sizeof *word) return memory_copy(word, address, sizeof *word);
    uintptr_t page = address & -(uintptr_t)SMALLEST_PAGE;
    if (!page) return false;
    if (window->start != page) {
        window->start = memory_copy(window->words, page, SMALLEST_PAGE) ? page : 0;
        if (!window->start) return false;
    }
    *word = window->words[(address - page) / sizeof *word];
    return true;
}
