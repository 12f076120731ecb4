/* Prints what each kind of I/O call takes, in nanoseconds of CPU time: the best of some rounds. */
#include <fcntl.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

enum { ROUNDS = 5, DEPTH = 8 };

static double now_ns(void) {
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

#define TIME(name, calls, call)                                                                                        \
    do {                                                                                                               \
        double best = 1e18;                                                                                            \
        for (int round = 0; round < ROUNDS; round++) {                                                                 \
            rewind(file);                                                                                              \
            lseek(descriptor, 0, SEEK_SET);                                                                            \
            double start = now_ns();                                                                                   \
            for (int i = 0; i < (calls); i++)                                                                          \
                if ((long)(call) < 0) return 1;                                                                        \
            double each = (now_ns() - start) / (calls);                                                                \
            if (each < best) best = each;                                                                              \
        }                                                                                                              \
        printf("%s\t%.1f\n", name, best);                                                                              \
    } while (0)

static int time_calls(void) {
    static char block[1 << 16];
    FILE *file = fopen("stream", "w+");
    int descriptor = open("plain", O_CREAT | O_RDWR, 0600);
    if (!file || descriptor < 0) return 1;
    TIME("inlined putc_unlocked", 2000000, putc_unlocked('x', file));
    TIME("fputc", 200000, fputc('x', file));
    TIME("fgetc", 200000, fgetc(file));
    TIME("fwrite, 8 B", 200000, fwrite(block, 8, 1, file));
    TIME("fprintf, %d", 100000, fprintf(file, "%d\n", i));
    TIME("fgets", 100000, fgets(block, 80, file));
    TIME("write, 64 KiB", 100, write(descriptor, block, sizeof block));
    TIME("write, 8 B", 20000, write(descriptor, block, 8));
    TIME("read, 8 B", 20000, read(descriptor, block, 8));
    TIME("open and close", 2000, close(open("plain", O_RDONLY)));
    return fclose(file);
}

__attribute__((noinline)) static int descend(int depth) {
    volatile int result = depth ? descend(depth - 1) : time_calls();
    return result;
}

int main(void) { return descend(DEPTH); }
