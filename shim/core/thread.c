#include "core/thread.h"

#include <limits.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "core/call.h"
#include "core/lock.h"
#include "core/own_work.h"
#include "core/process.h"
#include "core/sample.h"
#include "core/settings.h"
#include "core/source.h"

THREAD_LOCAL struct thread *current_thread;
THREAD_LOCAL bool thread_is_shims;

bool hpcscope_own_work(bool is_own) {
    bool was_own = thread_is_shims;
    thread_is_shims = is_own;
    return was_own;
}

/* Where the main thread's stack began. */
extern void *main_stack_base __asm__("__libc_stack_end");

static size_t source_state_bytes;
static pthread_key_t exit_key;
static struct lock list_lock;
static struct thread *running;
/* It outlives its thread, to take what belongs to the process as a whole. */
static struct thread *main_thread;

/* A thread's memory is one mapping: a guard page, the signal stack, the sources' states, and the struct thread. */
static size_t bytes_before_thread(void) { return page_bytes + SIGNAL_STACK_BYTES + round_up(source_state_bytes, 64); }

struct thread *thread_create(struct thread_start start) {
    char *memory = sys_allocate(bytes_before_thread() + sizeof(struct thread));
    if (!memory) {
        FETCH_ADD(store_header->unmeasured_threads, 1);
        return NULL;
    }
    /* After mlockall, this would use up the program's allowance, and leave none for the thread's own stack. */
    SYS(munlock, memory, bytes_before_thread() + sizeof(struct thread));
    SYS(mprotect, memory, page_bytes, PROT_NONE);
    struct thread *thread = (struct thread *)(memory + bytes_before_thread());
    thread->signal_stack.memory = memory + page_bytes;
    thread->start = start;
    thread->index = start.routine ? FETCH_ADD(store_header->next_thread, 1) : 0;
    return thread;
}

void thread_destroy(struct thread *thread) {
    if (thread->tree.slots) tree_release(&thread->tree);
    SYS(munmap, (char *)thread - bytes_before_thread(), bytes_before_thread() + sizeof *thread);
}

static bool open_record(struct thread *thread) {
    struct hs_block *block = store_add(HS_BLOCK_THREAD, thread->index, sizeof *thread->record);
    if (!block) return false;
    thread->tid = (int32_t)SYS(gettid);
    thread->record = block_end(block);
    *thread->record = (struct hs_thread){.start_ns = now_ns(), .tid = thread->tid};
    SYS(prctl, PR_GET_NAME, thread->record->name);
    block_commit(block, sizeof *thread->record);
    return true;
}

/* Signals are blocked. */
static bool start_measuring(struct thread *thread) {
    if (!open_record(thread) || !lock_acquire(&list_lock)) {
        FETCH_ADD(store_header->unmeasured_threads, 1);
        return false;
    }
    thread->claim = CLAIM_UNINTERRUPTIBLE;
    thread->call = NULL;
    thread->previous = NULL;
    if ((thread->next = running)) running->previous = thread;
    running = thread;
    lock_release(&list_lock);

    tree_init(&thread->tree, thread->index);
    thread->unwinder.fold_recursion = !settings.keep_recursion;
    signal_stack_install(&thread->signal_stack);
    current_thread = thread;
    pthread_setspecific(exit_key, thread);
    FOR_SOURCES_WITH(start_thread, source) source->start_thread(thread, source_state(source, thread));
    thread_unclaim(thread);
    return true;
}

/* Another thread's claim lasts for one sample at most, and this thread's own would never end. */
static bool claim_patiently(struct thread *thread) {
    enum { ATTEMPTS = 100, PAUSE_NS = 100000 };
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        if (thread_claim(thread)) return true;
        SYS(nanosleep, &(struct timespec){.tv_nsec = PAUSE_NS}, NULL);
    }
    return false;
}

static void settle(struct thread *thread) {
    if (!claim_patiently(thread)) return;
    FOR_SOURCES_WITH(settle_thread, source) source->settle_thread(thread, source_state(source, thread));
    if (thread == current_thread) SYS(prctl, PR_GET_NAME, thread->record->name);
    thread_unclaim(thread);
}

static void settle_process(void) {
    if (!main_thread || !claim_patiently(main_thread)) return;
    FOR_SOURCES_WITH(settle_process, source) source->settle_process(main_thread);
    thread_unclaim(main_thread);
}

void threads_settle(void) {
    if (!lock_acquire(&list_lock)) return;
    for (struct thread *thread = running; thread; thread = thread->next) settle(thread);
    settle_process();
    lock_release(&list_lock);
}

void threads_freeze(void) {
    if (!lock_acquire(&list_lock)) return;
    for (struct thread *thread = running; thread; thread = thread->next) claim_patiently(thread);
    lock_release(&list_lock);
}

void threads_on_exec(bool starting) {
    if (!lock_acquire(&list_lock)) return;
    for (struct thread *thread = running; thread; thread = thread->next) {
        if (!claim_patiently(thread)) continue;
        FOR_SOURCES_WITH(on_exec, source) source->on_exec(thread, source_state(source, thread), starting);
        thread_unclaim(thread);
    }
    lock_release(&list_lock);
}

static bool leave_list(struct thread *thread) {
    if (!lock_acquire(&list_lock)) return false;
    *(thread->previous ? &thread->previous->next : &running) = thread->next;
    if (thread->next) thread->next->previous = thread->previous;
    lock_release(&list_lock);
    return true;
}

/* A key's destructor runs however the thread ends: by returning, pthread_exit or cancellation. */
static void on_thread_exit(void *value) {
    struct thread *thread = value;
    /* Wait for the last round, so that the program's own destructors are measured. */
    if (++thread->destructor_rounds < PTHREAD_DESTRUCTOR_ITERATIONS) {
        pthread_setspecific(exit_key, thread);
        return;
    }
    if (!process_is_measured()) return;
    signal_mask mask = signals_block_all();
    call_forget_if_left(thread, thread->unwinder.walk.stack.high - 1);
    /* While still listed, so that a process which ends now waits for this, or does it. */
    settle(thread);
    bool unlisted = leave_list(thread);
    FOR_SOURCES_WITH(stop_thread, source) source->stop_thread(thread, source_state(source, thread));
    thread->record->end_ns = now_ns();
    stream_close(&thread->samples.stream);
    stream_close(&thread->calls.stream);
    current_thread = NULL;
    if (signal_stack_remove(&thread->signal_stack) && unlisted && thread != main_thread) thread_destroy(thread);
    signals_restore(mask);
}

void thread_begin(struct thread *thread) {
    /* glibc keeps the thread's descriptor at the base of its stack. How much of the size goes to thread-local data
     * is not known, so only half counts; frames beyond that are still read, more slowly. */
    struct stack *stack = &thread->unwinder.walk.stack;
    stack->high = (uintptr_t)pthread_self();
    stack->low = stack->high - thread->start.stack_bytes / 2;
    signal_mask mask = signals_block_all();
    if (!start_measuring(thread)) thread_destroy(thread);
    signals_restore(mask & ~signal_bit(SAMPLE_SIGNAL));
}

void threads_init(char **environment) {
    pthread_key_create(&exit_key, on_thread_exit);
    for (struct source *source = first_source; source < sources_end; source++) {
        source->active = source->configure(environment);
        if (source->active) source->state_offset = source_state_bytes += round_up(source->state_bytes, 16);
    }
}

static bool start_as_main(struct thread *thread) {
    signal_mask mask = signals_block_all();
    main_thread = start_measuring(thread) ? thread : NULL;
    settle_process();
    signals_restore(mask & ~signal_bit(SAMPLE_SIGNAL));
    return main_thread;
}

bool threads_start_main(void) {
    enum { MOST_TRUSTED_BYTES = 1 << 30 };
    struct thread *thread = thread_create((struct thread_start){0});
    if (!thread) return false;
    struct rlimit limit = {0};
    SYS(prlimit64, 0, RLIMIT_STACK, NULL, &limit);
    struct stack *stack = &thread->unwinder.walk.stack;
    stack->high = (uintptr_t)main_stack_base;
    stack->low = stack->high - min_u64(limit.rlim_cur / 2, MOST_TRUSTED_BYTES);
    thread->unwinder.is_main_stack = true;
    return start_as_main(thread);
}

/* A handler that forks may have interrupted a wrapper. So the thread's state stays as it is, for that to finish on. */
static void take_over(struct thread *thread, struct thread *forker) {
    thread->start = forker->start;
    thread->destructor_rounds = forker->destructor_rounds;
    thread->unwinder.walk.stack = forker->unwinder.walk.stack;
    thread->unwinder.is_main_stack = forker->unwinder.is_main_stack;
    thread->signal_stack = forker->signal_stack;
    thread->signal_stack.waiting_frame = 0;
}

bool threads_restart_in_child(bool file_is_open) {
    /* The other threads' memory stays: the list may have been changing, and an exec usually follows. */
    list_lock = (struct lock){0};
    running = main_thread = NULL;
    struct thread *forker = current_thread, *thread = file_is_open ? thread_create((struct thread_start){0}) : NULL;
    current_thread = NULL;
    if (forker) {
        if (thread)
            take_over(thread, forker);
        else
            signal_stack_remove(&forker->signal_stack);
        forker->signal_stack.is_retired = true;
    }
    return thread && start_as_main(thread);
}
