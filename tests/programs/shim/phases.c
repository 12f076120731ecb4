/* Works and sleeps before, inside and after the part that it asks to have measured. */
#include "work.h"

#include <hpcscope.h>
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

int main(void) {
    before();
    hpcscope_start();
    hpcscope_start();
    inside();
    if (fork() == 0) {
        in_child();
        _exit(0);
    }
    hpcscope_stop();
    wait(NULL);
    after();
    puts("done");
    return 0;
}
