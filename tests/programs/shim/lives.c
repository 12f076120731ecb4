/* Works in the kind of process, thread or library that the first argument names, then prints the kernel's account. */
#include "work.h"

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

static char **arguments;

FRAME static void before(void) { burn(0.2); }
FRAME static void after(void) { burn(0.2); }
FRAME void in_child(void) { burn(0.3); }

FRAME void forks(void) {
    before();
    if (fork() == 0) {
        in_child();
        _exit(0);
    }
    wait(NULL);
    after();
}

FRAME void spawns(void) {
    pid_t child;
    posix_spawn(&child, arguments[0], NULL, NULL, (char *[]){arguments[0], "in_child", NULL}, environ);
    wait(NULL);
}

FRAME void execs(void) {
    before();
    execl("/no/such/program", "absent", NULL);
    after();
    execl(arguments[0], arguments[0], "in_child", NULL);
}

FRAME void fails_to_exec(void) {
    FOR_SECONDS(0.4) {
        spin(300000);
        execl("/no/such/program", "absent", NULL);
    }
}

/* Lets the test rebuild the program before its first sample. */
FRAME void waits_for_input(void) {
    puts("ready");
    fflush(stdout);
    getchar();
    after();
}

FRAME static void *brief(void *unused) {
    burn(0.001);
    return unused;
}

FRAME void short_threads(void) {
    for (int i = 0; i < 1000; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, brief, NULL);
        pthread_join(thread, NULL);
    }
}

FRAME static void *endless(void *unused) {
    for (;;) spin(1000);
    return unused;
}

FRAME void leaves_threads_running(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, endless, NULL);
    burn(0.5);
}

FRAME void blocks_signals(void) {
    sigset_t all;
    memset(&all, 0xff, sizeof all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    after();
}

static void notified(union sigval unused) { (void)unused; }

/* glibc starts the first thread by itself here, and then makes every thread call setuid. */
FRAME void uses_glibcs_signal(void) {
    timer_t timer;
    timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_notify = SIGEV_THREAD, .sigev_notify_function = notified},
                 &timer);
    before();
    pthread_t thread;
    pthread_create(&thread, NULL, endless, NULL);
    for (int i = 0; i < 10; i++)
        if (setuid(getuid())) exit(1);
    after();
}

FRAME static void run_plugin(void *library) {
    if (!library || chdir("/")) exit(1);
    ((void (*)(void))dlsym(library, "plugin_run"))();
    dlclose(library);
}

FRAME void loads_plugins(void) {
    for (char **path = arguments + 2; *path; path++) run_plugin(dlopen(*path, RTLD_NOW));
}

FRAME void loads_in_namespace(void) { run_plugin(dlmopen(LM_ID_NEWLM, arguments[2], RTLD_NOW)); }

int main(int argc, char **argv) {
    arguments = argv;
    void (*scenario)(void) = argc > 1 ? (void (*)(void))dlsym(RTLD_DEFAULT, argv[1]) : NULL;
    if (!scenario) return 2;
    scenario();
    print_kernel_seconds();
}
