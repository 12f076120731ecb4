/* Hardware and software counters. Each interrupts the thread after a period of its own events, and charges what it has
 * counted to that call path. All but `configure` may run in a signal handler. */
#include "core/overflow.h"
#include "core/sample.h"
#include "core/settings.h"
#include "core/source.h"
#include "core/text.h"

enum { MOST_COUNTERS = 16, LONGEST_NAME = 200 }; /* as in runtime/counters.py */

static struct counter {
    struct overflow_kind kind;
    struct metric metric;
    char name[LONGEST_NAME + 1];
} counters[MOST_COUNTERS];
static size_t counter_count;

/* Each is "TYPE CONFIG CONFIG1 CONFIG2 PERIOD FREQUENCY UNIT NAME;". */
static bool configure(char **environment) {
    const char *list = setting(environment, "HPCSCOPE_COUNTERS");
    while (list && *list && counter_count < MOST_COUNTERS) {
        struct counter *counter = &counters[counter_count++];
        struct overflow_kind *kind = &counter->kind;
        uint64_t *fields[] = {&kind->type,    &kind->config, &kind->config1,
                              &kind->config2, &kind->period, &kind->frequency};
        for (size_t i = 0; i < COUNT(fields); i++) *fields[i] = text_take_number(&list);
        counter->metric =
            (struct metric){counter->name, "A perf event, in user mode", text_take_number(&list), true, 0};
        struct text name = TEXT_IN(counter->name);
        for (; *list && *list != ';'; list++) text_add_bytes(&name, list, 1);
        if (*list) list++;
    }
    if (counter_count) sample_signal_catch_spills();
    return counter_count;
}

static void start_thread(struct thread *thread, void *state) {
    struct overflow_event *events = state;
    for (size_t i = 0; i < counter_count; i++) {
        sample_charge_unsampled(thread, &counters[i].metric, 0);
        int error = overflow_open(&events[i], &counters[i].kind);
        if (error) add_note("a thread could not open a counter, so its events are missing; see `ulimit -n -l`", error);
    }
}

static void stop_thread(struct thread *thread, void *state) {
    (void)thread;
    struct overflow_event *events = state;
    for (size_t i = 0; i < counter_count; i++) overflow_close(&events[i]);
}

static void on_signal(struct thread *thread, void *state, const siginfo_t *info) {
    struct overflow_event *events = state;
    for (size_t i = 0; i < counter_count && info->si_code != SI_TIMER; i++) {
        uint64_t counted = overflow_take(&events[i]);
        if (counted) sample_charge(thread, &counters[i].metric, counted);
    }
}

static void settle_thread(struct thread *thread, void *state) {
    struct overflow_event *events = state;
    /* The kernel publishes counts when it switches to a thread, and without a descriptor there is no other way. */
    if (thread == current_thread) SYS(nanosleep, &(struct timespec){.tv_nsec = 1}, NULL);
    for (size_t i = 0; i < counter_count; i++)
        sample_charge_unsampled(thread, &counters[i].metric, overflow_take_rest(&events[i]));
}

/* A hardware counter's interrupt comes a little late. Its signal could reach the new program, and kill it. */
static void on_exec(struct thread *thread, void *state, bool starting) {
    if (thread != current_thread) return;
    if (starting) settle_thread(thread, state);
    (starting ? stop_thread : start_thread)(thread, state);
}

SOURCE(source) = {
    .state_bytes = MOST_COUNTERS * sizeof(struct overflow_event),
    .configure = configure,
    .start_thread = start_thread,
    .stop_thread = stop_thread,
    .settle_thread = settle_thread,
    .on_signal = on_signal,
    .on_exec = on_exec,
};
