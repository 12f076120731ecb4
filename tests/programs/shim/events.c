/* Plants page faults, context switches, and time in user and in kernel mode. */
#include "work.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

INLINED void fault(size_t pages) {
    size_t page = (size_t)getpagesize();
    volatile char *memory = mmap(NULL, page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (size_t i = 0; i < pages; i++) {
        memory[0] = 1;
        madvise((void *)memory, page, MADV_DONTNEED);
    }
}

FRAME static void many_faults(void) { fault(30000); }

FRAME static void *few_faults(void *unused) {
    fault(10000);
    return unused;
}

FRAME static void naps(void) {
    for (int i = 0; i < 200; i++) usleep(200);
}

FRAME static void in_user_mode(void) { burn(0.4); }

FRAME static void in_kernel_mode(void) {
    static char buffer[1 << 20];
    int zeros = open("/dev/zero", O_RDONLY);
    FOR_SECONDS(0.2) if (read(zeros, buffer, sizeof buffer) != sizeof buffer) exit(1);
}

/* About a tenth of this is one system call. Prints the share. */
FRAME static void mixed(void) {
    static char buffer[1 << 22];
    int zeros = open("/dev/zero", O_RDONLY);
    double in_kernel = 0, start = thread_seconds(), took = 0.0003;
    FOR_SECONDS(2) {
        burn(took * 9 * (0.5 + drand48()));
        double before = thread_seconds();
        if (read(zeros, buffer, sizeof buffer) != sizeof buffer) exit(1);
        in_kernel += took = thread_seconds() - before;
    }
    printf("%f\n", in_kernel / (thread_seconds() - start));
}

int main(int argc, char **argv) {
    if (argc > 1 && strcmp(argv[1], "mixed") == 0) return mixed(), 0;
    pthread_t thread;
    many_faults();
    pthread_create(&thread, NULL, few_faults, NULL);
    pthread_join(thread, NULL);
    naps();
    in_kernel_mode();
    in_user_mode();
}
