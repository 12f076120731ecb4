#include "core/process.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cache/entering.h"
#include "cache/simulation.h"
#include "core/libraries.h"
#include "core/pause.h"
#include "core/place.h"
#include "core/real.h"
#include "core/sample.h"
#include "core/settings.h"

static bool started;
static long measured_pid;
/* On a page that the kernel clears in every kind of child but vfork's; NULL before Linux 4.14. */
static bool *has_file;

bool process_is_measured(void) { return measured_pid && measured_pid == SYS(getpid); }

bool process_has_file(void) { return has_file ? *has_file : process_is_measured(); }

static void set_measured(bool measured) {
    measured_pid = measured ? SYS(getpid) : 0;
    if (has_file) *has_file = measured;
}

void process_ends(enum hs_ending ending, int status) {
    if (!process_is_measured()) return;
    if (settings.simulated && ending == HS_ENDING_EXEC) simulation_save();
    if (ending == HS_ENDING_EXEC)
        threads_on_exec(true);
    else
        threads_settle();
    store_header->exit_status = status;
    store_header->end_ns = now_ns();
    STORE(store_header->ending, ending);
    if (ending == HS_ENDING_EXIT) store_trim();
    if (ending == HS_ENDING_EXIT && place_is_scratch()) {
        set_measured(false);
        threads_freeze();
        place_collect();
    }
}

void process_goes_on(enum hs_ending ending) {
    if (!process_is_measured()) return;
    STORE(store_header->ending, HS_ENDING_NONE);
    if (ending == HS_ENDING_EXEC) threads_on_exec(false);
}

/* Only ranks are checked for sharing their CPUs. */
static void record_allowed_cpus(void) {
    static uint8_t mask[1024];
    long bytes = settings.rank < 0 ? 0 : SYS(sched_getaffinity, 0, sizeof mask, mask);
    while (bytes > 0 && !mask[bytes - 1]) bytes--;
    struct hs_block *block = bytes > 0 ? store_add(HS_BLOCK_CPUS, 0, (size_t)bytes) : NULL;
    if (!block) return;
    memcpy(block_end(block), mask, (size_t)bytes);
    block_commit(block, (size_t)bytes);
}

static bool open_file(void) {
    set_measured(false);
    if (!store_open()) return false;
    store_header->ending = HS_ENDING_NONE;
    store_header->rank = settings.rank;
    store_header->job_size = settings.job_size;
    pause_init();
    define_program();
    record_allowed_cpus();
    if (settings.scratch[0] && !place_is_scratch()) add_note("the scratch directory could not be used", 0);
    return true;
}

static void finish_start(bool measured, uint64_t began_ns) {
    set_measured(measured);
    if (measured) current_thread->record->overhead_ns += clock_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns;
}

static void after_fork_in_child(void) {
    signal_mask mask = signals_block_all();
    uint64_t began_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    modules_after_fork();
    sample_signal_install();
    finish_start(threads_restart_in_child(open_file()), began_ns);
    if (settings.simulated) simulation_restart_in_child();
    signals_restore(mask);
}

/* GCC's AddressSanitizer refuses to start unless it is the first library. We replace nothing that it relies on. */
EXPORT const char *sanitizer_options(void) __asm__("__asan_default_options");
const char *sanitizer_options(void) { return "verify_asan_link_order=0"; }

/* Clang's ThreadSanitizer puts its own in the executable, and is not ready yet when we call it. */
WRAPS(on_exit);

static void after_exit_handlers(int status, void *unused) {
    (void)unused;
    process_ends(HS_ENDING_EXIT, status & 0xff);
}

static void after_quick_exit_handlers(void) { process_ends(HS_ENDING_EXIT, -1); }

/* This may run before libc's constructor and before the program's allocator is ready, so it must not allocate. */
static void start(char **environment) {
    started = true;
    int program_errno = errno;
    uint64_t began_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    real_resolve_all();
    if (settings_read(environment)) {
        if (settings.simulated) enter_valgrind(environment);
        sys_init();
        has_file = sys_allocate(page_bytes);
        if (has_file && SYS(madvise, has_file, page_bytes, MADV_WIPEONFORK) != 0) has_file = NULL;
        unwind_init();
        threads_init(environment);
        sample_signal_install();
        /* Handlers that are registered first run last at exit, and first in a child. */
        REAL(on_exit)(after_exit_handlers, NULL);
        at_quick_exit(after_quick_exit_handlers);
        pthread_atfork(NULL, NULL, after_fork_in_child);
        if (open_file()) {
            bool was_pyrun = !store_header->cpu_charged_ns && store_header->pid == settings.launcher_pid;
            if (was_pyrun) store_header->cpu_charged_ns = settings.launcher_cpu_ns;
            bool is_measured = threads_start_main();
            if (is_measured) libraries_announce();
            finish_start(is_measured, began_ns);
            if (is_measured && settings.simulated) simulation_start(environment);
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
