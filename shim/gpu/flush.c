/* The flush thread. It brings finished operations into the file about once a second, so that a killed or hung job keeps
 * them. Other threads only ask it and wait for a limited time, so a vendor's library that hangs cannot hang them. */
#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "core/lock.h"
#include "core/process.h"
#include "gpu/parts.h"

enum { PATIENCE_SECONDS = 5 };
enum stage { UNSTARTED, RUNNING, ENDING, ENDED };

static struct {
    mutex lock;
    uint32_t stage;
    uint32_t asked, answered; /* these count requests */
    uint32_t execs;           /* how many threads are about to exec */
    long tid;
    signal_mask program_mask;
    bool has_main_ended;
    bool is_in_round;         /* the flush thread's own */
    uint32_t started_vendors; /* a bit for each */
    gpu_flusher *flushers[HS_GPU_VENDOR_SLOTS];
} flushing;

static void make_round(enum gpu_round round) {
    uint64_t began_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    gpu_record_parked();
    for (size_t i = 0; i < COUNT(flushing.flushers); i++)
        if (LOAD(flushing.flushers[i])) flushing.flushers[i](round != ROUND_PLAIN);
    gpu_finish_watches(round);
    if (round != ROUND_PLAIN) gpu_record_parked();
    gpu_account((struct hs_gpu_account){.overhead_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns});
}

static void answer(void) {
    uint32_t asked = LOAD(flushing.asked);
    bool is_last = LOAD(flushing.stage) == ENDING;
    flushing.is_in_round = true;
    make_round(is_last ? ROUND_LAST : LOAD(flushing.execs) ? ROUND_BEFORE_EXEC : ROUND_PLAIN);
    flushing.is_in_round = false;
    if (is_last) STORE(flushing.stage, ENDED);
    /* The last round also answers whoever asks from here on. */
    STORE(flushing.answered, is_last ? asked + INT32_MAX : asked);
    SYS(futex, &flushing.answered, FUTEX_WAKE_PRIVATE, INT_MAX);
}

/* That folder has two links, and one for each thread. A main thread that has ended is still listed. */
static bool have_all_others_ended(void) {
    struct stat tasks = {0};
    return SYS(newfstatat, AT_FDCWD, "/proc/self/task", &tasks, 0) == 0 && tasks.st_nlink == 2 + 2;
}

static void *run(void *unused) {
    SYS(prctl, PR_SET_NAME, "hpcscope-flush");
    STORE(flushing.tid, SYS(gettid));
    while (LOAD(flushing.stage) != ENDED) {
        struct timespec period = ns_timespec(LOAD(flushing.has_main_ended) ? NS_PER_SECOND / 10 : NS_PER_SECOND);
        SYS(futex, &flushing.asked, FUTEX_WAIT_PRIVATE, flushing.answered, &period);
        answer();
        if (LOAD(flushing.has_main_ended) && have_all_others_ended()) {
            /* A process ends with its last thread, so glibc now runs the program's exit handlers on this one. */
            signals_restore(flushing.program_mask);
            break;
        }
    }
    return unused;
}

void gpu_flush(bool wait) {
    uint32_t stage = LOAD(flushing.stage);
    if (stage == UNSTARTED || stage == ENDED || !process_is_measured()) return;
    uint32_t request = FETCH_ADD(flushing.asked, 1) + 1, answered;
    SYS(futex, &flushing.asked, FUTEX_WAKE_PRIVATE, 1);
    if (!wait) return;
    if (SYS(gettid) == LOAD(flushing.tid)) {
        /* Either an exit handler asks, or the vendor's code in the middle of a round. */
        if (!flushing.is_in_round) answer();
        return;
    }
    struct timespec deadline = ns_timespec(now_ns() + (uint64_t)PATIENCE_SECONDS * NS_PER_SECOND);
    while ((int32_t)((answered = LOAD(flushing.answered)) - request) < 0) {
        if (SYS(futex, &flushing.answered, FUTEX_WAIT_BITSET_PRIVATE, answered, &deadline, NULL,
                FUTEX_BITSET_MATCH_ANY) == -ETIMEDOUT) {
            add_note("the GPU's library did not hand over its records in time; the last may be missing", 0);
            return;
        }
    }
}

void gpu_flush_last(void) {
    uint32_t running = RUNNING;
    if (process_is_measured() &&
        __atomic_compare_exchange_n(&flushing.stage, &running, ENDING, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
        gpu_flush(true);
}

void gpu_flush_before_exec(void) {
    FETCH_ADD(flushing.execs, 1);
    gpu_flush(true);
    FETCH_ADD(flushing.execs, -1);
}

void gpu_flush_note_end_of_main(void) {
    STORE(flushing.has_main_ended, true);
    gpu_flush(false);
}

static bool has_started(enum hs_gpu_vendor vendor) { return LOAD(flushing.started_vendors) >> vendor & 1; }

void gpu_start(enum hs_gpu_vendor vendor, gpu_flusher *flusher) {
    if (has_started(vendor) || !mutex_acquire(&flushing.lock)) return;
    if (!has_started(vendor)) {
        STORE(flushing.flushers[vendor], flusher);
        /* Exit handlers run in reverse order, so each vendor needs one that is newer than its own. */
        atexit(gpu_flush_last);
        if (flushing.stage == UNSTARTED) {
            flushing.program_mask = signals_change(SIG_BLOCK, 0);
            STORE(flushing.stage, RUNNING);
            if (thread_spawn_unmeasured(run) != 0) {
                STORE(flushing.stage, ENDED);
                gpu_finish_watches(ROUND_LAST);
                gpu_complain("no thread could be started to fetch the GPU's records, so many will be missing");
            }
        }
        STORE(flushing.started_vendors, flushing.started_vendors | 1U << vendor);
    }
    mutex_release(&flushing.lock);
}

void gpu_flush_reset(void) { flushing = (__typeof__(flushing)){0}; }
