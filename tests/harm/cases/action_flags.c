/* Installs handlers with each mix of flags, reads the actions back, and chains to the handler that it replaced.
 * A profiler must show the program its own actions, and run each handler with the mask that it would have alone. */
#include "case.h"

static struct sigaction replaced;
static uint64_t sum = 1;

CASE_WORK uint64_t case_work(uint64_t value) { return spin(value, 4000); }

static void on_signal(int number, siginfo_t *info, void *context) {
    printf(" blocked %d%d%d%d", is_blocked(number), is_blocked(SIGUSR2), is_blocked(SIGHUP), is_blocked(SIGTERM));
    sum = case_work(sum);
}

static void chains(int number, siginfo_t *info, void *context) { replaced.sa_sigaction(number, info, context); }

static void print_action(void) {
    struct sigaction action;
    CHECK(sigaction(SIGUSR1, NULL, &action) == 0);
    const char *handler = action.sa_sigaction == on_signal ? "own" : action.sa_handler == SIG_DFL ? "default" : "other";
    printf(" [%s %#x %d%d]", handler, action.sa_flags, sigismember(&action.sa_mask, SIGUSR2),
           sigismember(&action.sa_mask, SIGTERM));
}

int main(void) {
    static const int flags[] = {SA_ONSTACK, SA_NODEFER, SA_RESETHAND, SA_SIGINFO};
    sigset_t none;
    sigemptyset(&none);
    use_signal_stack(1 << 17);
    change_mask(SIG_BLOCK, SIGHUP);
    for (int mix = 0; mix < 1 << COUNT(flags); mix++) {
        struct sigaction action = {.sa_sigaction = on_signal};
        for (int bit = 0; bit < COUNT(flags); bit++) action.sa_flags |= mix >> bit & 1 ? flags[bit] : 0;
        sigaddset(&action.sa_mask, SIGUSR2);
        CHECK(sigaction(SIGUSR1, &action, NULL) == 0);
        print_action();
        CHECK(raise(SIGUSR1) == 0);
        print_action();

        /* Here the handler's mask builds on the call's, not on the one that it returns to. */
        CHECK(sigaction(SIGUSR1, &action, NULL) == 0);
        change_mask(SIG_BLOCK, SIGUSR1);
        CHECK(raise(SIGUSR1) == 0 && sigsuspend(&none) == -1 && errno == EINTR);
        change_mask(SIG_UNBLOCK, SIGUSR1);

        CHECK(sigaction(SIGUSR1, &action, NULL) == 0);
        action.sa_sigaction = chains;
        CHECK(sigaction(SIGUSR1, &action, &replaced) == 0 && raise(SIGUSR1) == 0);
        CHECK(sigaction(SIGUSR1, &replaced, NULL) == 0 && (void *)signal(SIGUSR1, SIG_IGN) == (void *)on_signal);
        putchar('\n');
    }
    return done(sum);
}
