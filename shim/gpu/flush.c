/* The flush thread. It brings finished operations into the file about once a second, so that a killed or hung job keeps
 * them. Other threads only ask it and wait for a limited time, so a vendor's library that hangs cannot hang them. */
#include <limits.h>
#include <linux/futex.h>
#include <stdlib.h>
#include <sys/prctl.h>

#include "core/lock.h"
#include "core/process.h"
#include "gpu/parts.h"

enum { MOST_FLUSHERS = 4, PATIENCE_SECONDS = 5 };
enum stage { UNSTARTED, RUNNING, ENDING, ENDED };

static struct {
    mutex lock;
    uint32_t stage;
    uint32_t asked, answered; /* these count requests */
    long tid;
    gpu_flusher *flushers[MOST_FLUSHERS];
    size_t flusher_count;
} flushing;

static void make_round(bool is_last) {
    uint64_t began_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    gpu_record_parked();
    for (size_t i = 0; i < LOAD(flushing.flusher_count); i++)
        if (flushing.flushers[i]) flushing.flushers[i](is_last);
    gpu_finish_watches(is_last);
    if (is_last) gpu_record_parked();
    gpu_account((struct hs_gpu_account){.overhead_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns});
}

static void *run(void *unused) {
    SYS(prctl, PR_SET_NAME, "hpcscope-flush");
    STORE(flushing.tid, SYS(gettid));
    for (bool is_last = false; !is_last;) {
        SYS(futex, &flushing.asked, FUTEX_WAIT_PRIVATE, flushing.answered, &(struct timespec){.tv_sec = 1});
        uint32_t asked = LOAD(flushing.asked);
        is_last = LOAD(flushing.stage) == ENDING;
        make_round(is_last);
        if (is_last) STORE(flushing.stage, ENDED);
        /* The last round also answers whoever asks from here on. */
        STORE(flushing.answered, is_last ? asked + INT32_MAX : asked);
        SYS(futex, &flushing.answered, FUTEX_WAKE_PRIVATE, INT_MAX);
    }
    return unused;
}

void gpu_flush(bool wait) {
    uint32_t stage = LOAD(flushing.stage);
    if (stage == UNSTARTED || stage == ENDED || !process_is_measured()) return;
    uint32_t request = FETCH_ADD(flushing.asked, 1) + 1, answered;
    SYS(futex, &flushing.asked, FUTEX_WAKE_PRIVATE, 1);
    if (!wait || SYS(gettid) == LOAD(flushing.tid)) return;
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

static bool is_registered(gpu_flusher *flusher) {
    for (size_t i = 0, count = LOAD(flushing.flusher_count); i < count; i++)
        if (flushing.flushers[i] == flusher) return true;
    return false;
}

void gpu_start(gpu_flusher *flusher) {
    if (is_registered(flusher) || !mutex_acquire(&flushing.lock)) return;
    if (!is_registered(flusher) && flushing.flusher_count < MOST_FLUSHERS) {
        flushing.flushers[flushing.flusher_count] = flusher;
        /* Exit handlers run in reverse order, so each vendor needs one that is newer than its own. */
        atexit(gpu_flush_last);
        if (flushing.stage == UNSTARTED) {
            STORE(flushing.stage, RUNNING);
            if (thread_spawn_unmeasured(run) != 0) {
                STORE(flushing.stage, ENDED);
                gpu_finish_watches(true);
                gpu_complain("no thread could be started to fetch the GPU's records, so many will be missing");
            }
        }
        STORE(flushing.flusher_count, flushing.flusher_count + 1);
    }
    mutex_release(&flushing.lock);
}

void gpu_flush_reset(void) { flushing = (__typeof__(flushing)){0}; }
