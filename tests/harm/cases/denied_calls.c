/* Has seccomp refuse the calls that containers often refuse, and then loads a library, starts a thread and forks.
 * A profiler must go on without them. */
#include "case.h"

#ifdef CASE_LIB
CASE_WORK void *case_work(void *seed) { return (void *)spin((uintptr_t)seed, 70000); }
#else
#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

static void refuse(unsigned number) {
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){COUNT(steps), steps}) == 0);
}

int main(void) {
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    refuse(SYS_perf_event_open);
    refuse(SYS_process_vm_readv);
    refuse(SYS_ptrace);
    void *library = dlopen("libcase1.so", RTLD_NOW);
    CHECK(library != NULL);
    void *(*work)(void *) = (void *(*)(void *))dlsym(library, "case_work");
    uint64_t sum = (uintptr_t)work((void *)join_thread(start_thread(work, 1)));
    pid_t child = fork();
    if (child == 0) _exit((int)((uintptr_t)work(NULL) % 90));
    return done(sum + wait_child(child));
}
#endif
