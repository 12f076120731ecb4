/* forbid KIND COMMAND...: runs a command as in a strict container, or on a kernel before 4.14. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define FAIL_IF(value, error)                                                                                          \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, 1), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | (error))
#define ALLOW BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

enum { WIPE_ON_FORK = 18, POPULATE_WRITE = 23 };

static struct sock_filter container[] = {
    LOAD(nr),
    FAIL_IF(SYS_perf_event_open, EPERM),
    FAIL_IF(SYS_process_vm_readv, EPERM),
    ALLOW,
};

static struct sock_filter old_kernel[] = {
    LOAD(nr),
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_madvise, 0, 5),
    LOAD(args[2]),
    FAIL_IF(WIPE_ON_FORK, EINVAL),
    FAIL_IF(POPULATE_WRITE, EINVAL),
    ALLOW,
};

int main(int argc, char **argv) {
    if (argc < 3) return 2;
    struct sock_fprog filter = {sizeof container / sizeof *container, container};
    if (strcmp(argv[1], "old-kernel") == 0)
        filter = (struct sock_fprog){sizeof old_kernel / sizeof *old_kernel, old_kernel};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter)) return 3;
    execvp(argv[2], argv + 2);
    return 4;
}
