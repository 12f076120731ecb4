/* Allocates in every way that C has. Each function's name says what becomes of its blocks. */
#include <dirent.h>
#include <errno.h>
#include <locale.h>
#include <malloc.h>
#include <pthread.h>
#include <pwd.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define SITE __attribute__((noinline)) static void

static void *volatile held, *volatile late;
static volatile size_t too_much = SIZE_MAX / 2;
static const char *volatile text = "twelve bytes";

SITE leaks_malloc(void) {
    for (int i = 0; i < 10; i++) held = malloc(101);
}
SITE leaks_calloc(void) { held = calloc(7, 29); }
SITE leaks_realloc(void) {
    held = malloc(1000);
    held = realloc(held, 300007);
}
SITE leaks_reallocarray(void) { held = reallocarray(NULL, 13, 31); }
SITE leaks_posix_memalign(void) {
    void *block;
    held = posix_memalign(&block, 256, 503) ? NULL : block;
}
SITE leaks_aligned_alloc(void) { held = aligned_alloc(64, 640); }
SITE leaks_memalign(void) { held = memalign(128, 701); }
SITE leaks_valloc(void) { held = valloc(809); }
SITE leaks_strdup(void) { held = strdup(text); }
SITE leaks_asprintf(void) {
    char *made;
    held = asprintf(&made, "%300s", text) < 0 ? NULL : made;
}
SITE leaks_after_failed_realloc(void) {
    held = malloc(907);
    if (realloc(held, too_much) || reallocarray(held, too_much, 4) || errno != ENOMEM) abort();
}

SITE frees_at_peak(void) {
    held = malloc(50000000);
    free(held);
}

SITE frees_many(void) {
    enum { BLOCKS = 30000 };
    static void *volatile blocks[BLOCKS];
    for (int i = 0; i < BLOCKS; i++) blocks[i] = malloc(24);
    errno = EDOM;
    for (int i = 0; i < BLOCKS; i++) free(blocks[i]);
    if (errno != EDOM) abort();
}

static void *release(void *block) {
    free(block);
    return NULL;
}

SITE frees_on_another_thread(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, release, malloc(2000));
    pthread_join(thread, NULL);
}

static void *leaks_on_thread(void *unused) {
    held = malloc(1103);
    return unused;
}

SITE uses_libc(void) {
    time_t now = time(NULL);
    setlocale(LC_ALL, "C.UTF-8");
    setenv("PLANTED", "1", 1);
    held = getpwuid(0);
    held = localtime(&now);
    held = strerror(12345);
    char *line = NULL;
    size_t room = 0;
    if (getline(&line, &room, stdin) < 0) puts("done");
    free(line);
}

__attribute__((constructor)) SITE leaks_in_constructor(void) { held = malloc(1201); }
__attribute__((constructor)) SITE frees_in_destructor(void) { late = malloc(3000); }
__attribute__((destructor)) SITE leaks_in_destructor(void) {
    free(late);
    held = malloc(1301);
}

SITE leaks_file(void) { held = fopen("/dev/null", "r"); }
SITE leaks_directory(void) { held = opendir("/"); }
SITE leaks_pvalloc(void) { held = pvalloc(1409); }

int main(int count, char **arguments) {
    (void)arguments;
    leaks_malloc(), leaks_calloc(), leaks_realloc(), leaks_reallocarray(), leaks_posix_memalign();
    frees_at_peak();
    leaks_aligned_alloc(), leaks_memalign(), leaks_valloc(), leaks_strdup(), leaks_asprintf();
    leaks_after_failed_realloc(), frees_many(), frees_on_another_thread(), uses_libc();
    pthread_t thread;
    pthread_create(&thread, NULL, leaks_on_thread, NULL);
    pthread_join(thread, NULL);
    /* What memcheck would not call lost, or refuses. */
    if (count > 1) leaks_file(), leaks_directory(), leaks_pvalloc();
    held = NULL;
    return 0;
}
