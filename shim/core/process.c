#include "core/process.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/real.h"
#include "core/sample.h"
#include "core/settings.h"

static bool started;
static long measured_pid;

bool process_is_measured(void) { return measured_pid && measured_pid == SYS(getpid); }

void process_ends(enum hs_ending ending, int status) {
    if (!process_is_measured()) return;
    threads_settle();
    store_header->exit_status = status;
    store_header->end_ns = now_ns();
    STORE(store_header->ending, ending);
    if (ending == HS_ENDING_EXIT) store_trim();
}

void process_goes_on(void) {
    if (process_is_measured()) STORE(store_header->ending, HS_ENDING_NONE);
}

static bool open_file(void) {
    measured_pid = 0;
    if (!store_open()) return false;
    store_header->ending = HS_ENDING_NONE;
    store_header->rank = settings.rank;
    define_program();
    return true;
}

static void after_fork_in_child(void) {
    signal_mask mask = signals_block_all();
    modules_after_fork();
    if (threads_restart_in_child(open_file())) measured_pid = SYS(getpid);
    signals_restore(mask);
}

static void after_exit_handlers(int status, void *unused) {
    (void)unused;
    process_ends(HS_ENDING_EXIT, status & 0xff);
}

static void after_quick_exit_handlers(void) { process_ends(HS_ENDING_EXIT, -1); }

/* This may run before libc's constructor and before the program's allocator is ready, so it must not allocate. */
static void start(char **environment) {
    started = true;
    int program_errno = errno;
    real_resolve_all();
    if (settings_read(environment)) {
        sys_init();
        unwind_init();
        threads_init(environment);
        sample_signal_install();
        /* Handlers that are registered first run last at exit, and first in a child. */
        on_exit(after_exit_handlers, NULL);
        at_quick_exit(after_quick_exit_handlers);
        pthread_atfork(NULL, NULL, after_fork_in_child);
        if (open_file()) {
            bool was_pyrun = !store_header->cpu_charged_ns && store_header->pid == settings.launcher_pid;
            if (was_pyrun) store_header->cpu_charged_ns = settings.launcher_cpu_ns;
            if (threads_start_main()) measured_pid = SYS(getpid);
        }
    }
    errno = program_errno;
}

void process_start_early(void) {
    if (!started && environ && SYS(gettid) == SYS(getpid)) start(environ);
}

__attribute__((constructor)) static void on_load(int count, char **arguments, char **environment) {
    (void)count, (void)arguments;
    if (!started) start(environment);
}
