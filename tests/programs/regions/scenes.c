/* Uses regions in the way that its argument names. */
#include "work.h"

#include <hpcscope.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#define BEGIN hpcscope_region_begin
#define END hpcscope_region_end

static FRAME void exchange(void) { burn(0.04); }
static FRAME void outside(void) { burn(0.1); }
static FRAME void open_for_caller(const char *name) { BEGIN(name); }
static FRAME void close_for_caller(const char *name) { END(name); }

static FRAME void solve(void) {
    BEGIN("step");
    open_for_caller("halo");
    exchange();
    close_for_caller("halo");
    burn(0.04);
    END("step");
}

static FRAME void nested(void) {
    for (int i = 0; i < 3; i++) solve();
    outside();
}

static FRAME void descend(int levels) {
    BEGIN("deep");
    if (levels > 1) descend(levels - 1);
    END("deep");
}

static void *leave_open(void *unused) {
    BEGIN("thread's");
    return unused;
}

static jmp_buf target;

static FRAME void jump_out(void) {
    BEGIN("jumped");
    longjmp(target, 1);
}

static FRAME void mistakes(void) {
    END("stray"), END("stray");
    BEGIN("first"), BEGIN("second"), END("first"), END("second");
    descend(130);
    pthread_t thread;
    pthread_create(&thread, NULL, leave_open, NULL);
    pthread_join(thread, NULL);
    BEGIN(NULL), END("");
    if (!setjmp(target)) jump_out();
    outside();
}

static FRAME void names(void) {
    for (int step = 0; step < 200000; step++) {
        char name[32];
        snprintf(name, sizeof name, "step %d", step);
        BEGIN(name), END(name);
    }
}

static FRAME void killed(void) {
    BEGIN("run");
    solve();
    outside();
    raise(SIGKILL);
}

static FRAME void processes(void) {
    BEGIN("parent");
    if (!fork()) {
        BEGIN("child"), exchange(), END("child");
        END("parent");
        BEGIN("before exec");
        execlp("sleep", "sleep", "0.3", NULL);
    }
    wait(NULL);
    END("parent");
}

static FRAME void paused(void) {
    hpcscope_stop();
    BEGIN("unseen"), END("unseen");
    BEGIN("partly");
    usleep(500000);
    hpcscope_start();
    END("partly");
}

static FRAME void recurse(int levels) {
    static volatile int returns;
    if (levels) recurse(levels - 1);
    if (!levels) BEGIN("bottom"), exchange(), END("bottom");
    returns++;
}

static FRAME void deep_stack(void) {
    BEGIN("top");
    recurse(4590);
    END("top");
}

static FRAME void team(void) {
    BEGIN("phase");
#pragma omp parallel num_threads(2)
    {
        BEGIN("share");
        exchange();
        END("share");
        outside();
    }
    END("phase");
}

int main(int count, char **arguments) {
    static const struct {
        const char *name;
        void (*play)(void);
    } scenes[] = {{"nested", nested},       {"mistakes", mistakes}, {"names", names}, {"killed", killed},
                  {"processes", processes}, {"paused", paused},     {"team", team},   {"deep_stack", deep_stack}};
    for (size_t i = 0; count > 1 && i < sizeof scenes / sizeof *scenes; i++)
        if (!strcmp(arguments[1], scenes[i].name)) scenes[i].play();
    return 0;
}
