/* Works and sleeps before, inside and after the part that it asks to have measured. */
#include "work.h"

#include <hpcscope.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef WITH_HPCTOOLKIT
void hpctoolkit_sampling_start(void);
void hpctoolkit_sampling_stop(void);
#define hpcscope_start hpctoolkit_sampling_start
#define hpcscope_stop hpctoolkit_sampling_stop
#endif

INLINED void phase(void) {
    burn(0.2);
    usleep(100000);
}

FRAME static void before(void) { phase(); }
FRAME static void inside(void) { phase(); }
FRAME static void in_child(void) { phase(); }
FRAME static void after(void) { phase(); }

int main(int argc, char **argv) {
    if (argc > 1) return in_child(), 0;
    before();
    hpcscope_start();
    hpcscope_start();
    inside();
#ifdef SPAWNS
    pid_t child;
    posix_spawn(&child, argv[0], NULL, NULL, (char *[]){argv[0], "child", NULL}, environ);
    wait(NULL);
#else
    (void)argv;
    if (fork() == 0) {
        in_child();
        _exit(0);
    }
#endif
    hpcscope_stop();
    wait(NULL);
    after();
    puts("done");
    return 0;
}
