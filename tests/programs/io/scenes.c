/* Runs the scene that the first argument names. */
#include "planted.h"
#include <hpcscope.h>
#include <pthread.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>

static char block[1 << 16];

static void put(long file, size_t bytes) { CHECK(write((int)file, block, bytes) == (long)bytes); }

static long create_unseen(const char *name) { return syscall(SYS_openat, AT_FDCWD, name, O_CREAT | O_WRONLY, 0600); }

/* Each file gets a number of bytes of its own. */
static KEEP_FRAME void names(void) {
    int file = creat("closed raw", 0600), ends[2];
    put(file, 1);
    CHECK(syscall(SYS_close, file) == 0 && create_unseen("opened raw") == file);
    put(file, 2);
    CHECK(fclose(fdopen(file, "w")) == 0 && pipe(ends) == 0);
    put(ends[1], 3);
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    put(ends[0], 4);
    file = creat("renamed", 0600);
    CHECK(rename("renamed", "new name") == 0);
    put(file, 5);
    file = (int)create_unseen("deleted");
    CHECK(unlink("deleted") == 0);
    put(file, 6);
    CHECK(close(file) == 0 && create_unseen("its successor") == file);
    put(file, 7);
    put(fcntl(creat("duplicated", 0600), F_DUPFD, 700), 8);
    put(creat("=1+\xff\033[2J,\"{x}\n", 0600), 9);
    CHECK(mkfifo("fifo", 0600) == 0);
    put(open("fifo", O_RDWR), 10);
    int terminal = posix_openpt(O_RDWR | O_NOCTTY);
    if (terminal >= 0) put(terminal, 11);
    CHECK(dup2(creat("first stdout", 0600), 1) == 1 && printf("%12d", file) == 12 && fflush(stdout) == 0);
    CHECK(dup2((int)create_unseen("second stdout"), 1) == 1 && printf("%13d", file) == 13 && fflush(stdout) == 0);
    CHECK(dup2(creat("inherited", 0600), 1) == 1);
    put(1, 100);
    if (fork() == 0) put(1, 20), _exit(0);
    CHECK(wait(NULL) > 0);
    execl("/proc/self/exe", "scenes", "heir", NULL);
}

static void heir(void) { put(1, 3); }

static KEEP_FRAME void many_files(void) {
    for (int number = 0; number < 10050; number++) {
        char name[16];
        snprintf(name, sizeof name, "%d", number);
        int file = creat(name, 0600);
        put(file, 1);
        CHECK(close(file) == 0 && unlink(name) == 0);
    }
}

static void *prints(void *file) {
    for (int i = 0; i < 50000; i++) CHECK(fputc('x', file) == 'x' && fprintf(file, "%d", i) > 0);
    return NULL;
}

static KEEP_FRAME void threads(void) {
    pthread_t others[3];
    FILE *file = fopen("shared", "w");
    for (int i = 0; i < 3; i++) CHECK(pthread_create(&others[i], NULL, prints, file) == 0);
    prints(file);
    for (int i = 0; i < 3; i++) CHECK(pthread_join(others[i], NULL) == 0);
    CHECK(fclose(file) == 0);
}

static int handlers_file;
static volatile sig_atomic_t handled;

static void on_alarm(int number) { handled += write(handlers_file, &number, 3) == 3; }

static KEEP_FRAME void handlers(void) {
    FILE *file = fopen("main", "w");
    handlers_file = creat("handler", 0600);
    signal(SIGALRM, on_alarm);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
    while (handled < 200) fputc('x', file);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 0}, {0, 0}}, NULL);
    CHECK(fclose(file) == 0);
}

static KEEP_FRAME void paused(void) {
    int file = creat("part", 0600);
    put(file, 100);
    hpcscope_start();
    put(file, 20);
    hpcscope_stop();
    put(file, 3);
}

static KEEP_FRAME void waits(void) {
    int ends[2];
    CHECK(pipe(ends) == 0);
    if (fork() == 0) usleep(300000), put(ends[1], 5), _exit(0);
    CHECK(read(ends[0], block, 100) == 5 && wait(NULL) > 0);
}

static KEEP_FRAME void formats(void) {
    FILE *file = fopen("numbers", "w");
    for (int i = 0; i < 400000; i++) fprintf(file, "%.17g\n", i / 7.0);
    CHECK(fclose(file) == 0);
}

static KEEP_FRAME void tiny(void) {
    int file = creat("log", 0600);
    for (int i = 0; i < 200000; i++) CHECK(write(file, block, 8) == 8);
}

static KEEP_FRAME void flushed(void) {
    FILE *file = fopen("log", "w");
    for (int i = 0; i < 200000; i++) CHECK(fwrite(block, 8, 1, file) == 1 && fflush(file) == 0);
}

static KEEP_FRAME void large(void) {
    int file = open("/dev/urandom", O_RDONLY);
    for (int i = 0; i < 1100; i++) CHECK(read(file, block, sizeof block) > 0);
}

int main(int count, char **arguments) {
#define SCENE(name)                                                                                                    \
    if (count > 1 && strcmp(arguments[1], #name) == 0) name()
    SCENE(names);
    SCENE(heir);
    SCENE(many_files);
    SCENE(threads);
    SCENE(handlers);
    SCENE(paused);
    SCENE(waits);
    SCENE(formats);
    SCENE(tiny);
    SCENE(flushed);
    SCENE(large);
    return 0;
}
