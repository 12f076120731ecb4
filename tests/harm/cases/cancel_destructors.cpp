/* Ends C++ threads by cancellation and pthread_exit, and throws out of callbacks from libc.
 * A profiler's wrappers must let each of these unwind through them, so that destructors run. */
#include "case.h"
#include <cxxabi.h>
#include <poll.h>
#include <stdexcept>

static int destroyed, rethrown, silent[2];
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;

CASE_WORK uint64_t case_work(uint64_t value) { return spin(value, 4000); }

struct Held {
    Held() { pthread_mutex_lock(&mutex); }
    ~Held() {
        destroyed += case_work(1) != 0;
        pthread_mutex_unlock(&mutex);
    }
};

static void *ends_early(void *kind) {
    Held held;
    char byte;
    try {
        switch ((uintptr_t)kind) {
        case 0: CHECK(read(silent[0], &byte, 1) == 1); break;
        case 1: poll(nullptr, 0, -1); break;
        case 2: sleep(100); break;
        case 3: pthread_cond_wait(&condition, &mutex); break;
        default: pthread_exit(PTHREAD_CANCELED);
        }
    } catch (abi::__forced_unwind &) {
        rethrown++;
        throw;
    }
    return nullptr;
}

static ssize_t refuse(void *, const char *, size_t) { throw std::runtime_error("refused"); }

int main() {
    uint64_t sum = 1;
    CHECK(pipe(silent) == 0);
    for (int round = 0; round < 15; round++) {
        pthread_t thread = start_thread(ends_early, round % 5);
        sum = case_work(sum);
        pthread_cancel(thread);
        CHECK(join_thread(thread) == (uintptr_t)PTHREAD_CANCELED && destroyed == round + 1 && rethrown == round + 1);
    }

    FILE *refusing = fopencookie(nullptr, "w", {nullptr, refuse, nullptr, nullptr});
    CHECK(refusing && setvbuf(refusing, nullptr, _IONBF, 0) == 0);
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    int caught = 0;
    for (int round = 0; round < 20; round++) {
        try {
            if (round % 2) fwrite("text", 1, 4, refusing);
            pthread_once(&once, [] { throw std::runtime_error("again"); });
        } catch (const std::runtime_error &) {
            caught++;
            sum = case_work(sum);
        }
    }
    return done(sum + caught);
}
