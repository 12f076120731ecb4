#include "cache/simulation.h"

#include <pthread.h>

#include "cache/valgrind.h"
#include "core/definitions.h"
#include "core/modules.h"
#include "core/pause.h"
#include "core/process.h"
#include "core/settings.h"
#include "core/thread.h"

/* A switch costs all translated code and the caches' contents, so short gaps between calls are simulated through. */
enum { SHORTEST_GAP_NS = NS_PER_SECOND / 5, WATCH_PERIOD_NS = NS_PER_SECOND / 50 };

uint64_t simulation_entries, simulation_exits;
bool simulation_is_on;

static bool has_function, is_switching, is_running, has_main_ended;
enum { NOT_STARTED = -1 };
static long watcher; /* its thread id, or 0 if there is none */
static uint64_t seen_entries, last_inside_ns;
static const volatile unsigned char *filler;
static size_t filler_bytes, line_bytes;

/* Needed at both ends. Callgrind takes an empty cache to hold the lowest addresses, where a program's own arrays are,
 * and it learns how much of a line was used only when the line is evicted. */
static void evict_all(void) {
    unsigned sum = 0;
    for (size_t offset = 0; filler && line_bytes && offset < filler_bytes; offset += line_bytes) sum += filler[offset];
    __asm__ volatile("" : : "r"(sum)); /* Valgrind drops a load whose value is not used */
}

static bool is_near_function(uint64_t now) {
    uint64_t entries = LOAD(simulation_entries);
    if (entries != LOAD(simulation_exits) || entries != seen_entries) last_inside_ns = now;
    seen_entries = entries;
    return entries && now - last_inside_ns < SHORTEST_GAP_NS;
}

static bool is_wanted(void) {
    uint64_t now = now_ns();
    return (!has_function || is_near_function(now)) && is_measuring(now);
}

void simulation_follow(void) {
    if (!is_running) return;
    signal_mask mask = signals_block_all();
    while (__atomic_exchange_n(&is_switching, true, __ATOMIC_ACQUIRE)) SYS(sched_yield);
    /* From here on, a call of the function waits for the lock. */
    bool was_on = __atomic_exchange_n(&simulation_is_on, false, __ATOMIC_SEQ_CST), wanted = is_wanted();
    if (was_on && !wanted) evict_all();
    if (was_on != wanted) valgrind_command(wanted ? "instrumentation on" : "instrumentation off");
    if (!was_on && wanted) evict_all();
    STORE(simulation_is_on, wanted);
    STORE(is_switching, false);
    signals_restore(mask);
}

void simulation_save(void) {
    if (LOAD(simulation_is_on)) evict_all();
    valgrind_command("dump");
}

static void on_main_end(void *unused) {
    (void)unused;
    STORE(has_main_ended, true);
    /* The last thread runs the program's exit handlers, and that must be one of its own. */
    long process = SYS(getpid);
    struct timespec pause = ns_timespec(WATCH_PERIOD_NS / 10);
    while (LOAD(watcher) == NOT_STARTED || (LOAD(watcher) && !SYS(tgkill, process, LOAD(watcher), 0)))
        SYS(nanosleep, &pause, NULL);
}

/* runtime/cache/paths.py knows this thread by its name. */
static void *watch_simulation(void *unused) {
    STORE(watcher, SYS(gettid));
    /* After pthread_exit in main, this thread would keep the process alive. */
    while (!LOAD(has_main_ended)) {
        struct timespec pause = ns_timespec(WATCH_PERIOD_NS);
        SYS(nanosleep, &pause, NULL);
        bool is_over = settings.end_epoch_ns && clock_ns(CLOCK_REALTIME) > settings.end_epoch_ns + WATCH_PERIOD_NS;
        simulation_follow();
        if (is_over) {
            simulation_save();
            return unused;
        }
    }
    if (!has_function) add_note("--delay and --duration had no effect once the main thread had ended", 0);
    return unused;
}

static int start_watching(void) {
    pthread_key_t key;
    has_main_ended = false;
    int error = pthread_key_create(&key, on_main_end);
    if (!error) error = pthread_setspecific(key, &has_main_ended);
    watcher = NOT_STARTED;
    if (!error) error = thread_spawn_unmeasured(watch_simulation);
    if (error) watcher = 0;
    return error;
}

static void begin(void) {
    int error = has_function || settings.start_epoch_ns || settings.end_epoch_ns ? start_watching() : 0;
    if (error) add_note("the simulation could not be limited", error);
    simulation_follow();
}

void simulation_start(char **environment) {
    is_running = valgrind_is_running();
    if (!is_running) {
        complain("Valgrind could not be started, so this process is not simulated; is it installed on this node?");
        return;
    }
    has_function = setting_number(environment, "HPCSCOPE_VALGRIND_FUNCTION");
    simulation_is_on = !setting_number(environment, "HPCSCOPE_VALGRIND_STARTS_OFF");
    filler_bytes = setting_number(environment, "HPCSCOPE_VALGRIND_CACHE_BYTES");
    line_bytes = setting_number(environment, "HPCSCOPE_VALGRIND_LINE_BYTES");
    filler = sys_allocate(filler_bytes);
    if (simulation_is_on) evict_all();
    begin();
}

void simulation_restart_in_child(void) {
    is_running &= process_is_measured();
    if (!is_running) return;
    if (is_switching) {
        valgrind_command("instrumentation off");
        simulation_is_on = is_switching = false;
    }
    define_all_modules();
    valgrind_command("zero"); /* the parent reports what came before */
    begin();
}
