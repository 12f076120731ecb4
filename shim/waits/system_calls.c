/* The system calls that may block. docs/usage.md lists them for users. */
#include "waits/wrapper.h"

__attribute__((constructor)) static void on_load(void) {
    int program_errno = errno;
    real_resolve_all();
    errno = program_errno;
}

/* clang-format off */
/* Sleeping */
BLOCKS(sleep) BLOCKS(usleep) BLOCKS(nanosleep) BLOCKS(clock_nanosleep) BLOCKS(thrd_sleep) BLOCKS(pause)
BLOCKS(sigwait) BLOCKS(sigwaitinfo) BLOCKS(sigtimedwait) BLOCKS(sched_yield)

/* Waiting for descriptors */
BLOCKS(poll) BLOCKS(__poll_chk) BLOCKS(select) BLOCKS(epoll_wait)


/* Files */
BLOCKS(read) BLOCKS(__read_chk) BLOCKS(readv) BLOCKS(pread) BLOCKS(pread64) BLOCKS(__pread_chk) BLOCKS(__pread64_chk)
BLOCKS(preadv) BLOCKS(preadv64) BLOCKS(preadv2) BLOCKS(preadv64v2) BLOCKS(write) BLOCKS(writev) BLOCKS(pwrite)
BLOCKS(pwrite64) BLOCKS(pwritev) BLOCKS(pwritev64) BLOCKS(pwritev2) BLOCKS(pwritev64v2) BLOCKS(open) BLOCKS(open64)
BLOCKS(__open_2) BLOCKS(__open64_2) BLOCKS(openat) BLOCKS(openat64) BLOCKS(creat) BLOCKS(creat64) BLOCKS(close)
BLOCKS(fsync) BLOCKS(fdatasync) BLOCKS(sync) BLOCKS(syncfs) BLOCKS(msync) BLOCKS(flock) BLOCKS(lockf) BLOCKS(lockf64)
BLOCKS(fcntl) BLOCKS(fcntl64) BLOCKS(sendfile) BLOCKS(sendfile64) BLOCKS(splice) BLOCKS(copy_file_range)
BLOCKS(aio_suspend) BLOCKS(aio_suspend64) BLOCKS(eventfd_read)
BLOCKS(__openat_2) BLOCKS(__openat64_2)

/* Sockets and queues */
BLOCKS(accept) BLOCKS(accept4) BLOCKS(connect) BLOCKS(getaddrinfo) BLOCKS(recv) BLOCKS(__recv_chk) BLOCKS(recvfrom)
BLOCKS(__recvfrom_chk) BLOCKS(recvmsg) BLOCKS(recvmmsg) BLOCKS(send) BLOCKS(sendto) BLOCKS(sendmsg) BLOCKS(sendmmsg)
BLOCKS(mq_receive) BLOCKS(mq_timedreceive) BLOCKS(mq_send) BLOCKS(mq_timedsend) BLOCKS(msgrcv) BLOCKS(msgsnd)
BLOCKS(semop) BLOCKS(semtimedop)

/* Other processes */
BLOCKS(wait) BLOCKS(wait3) BLOCKS(wait4) BLOCKS(waitid) BLOCKS(waitpid) BLOCKS(system)

/* Waiting with another signal mask */
BLOCKS_WITH_MASK(sigsuspend) BLOCKS_WITH_MASK(ppoll) BLOCKS_WITH_MASK(__ppoll_chk) BLOCKS_WITH_MASK(pselect)
BLOCKS_WITH_MASK(epoll_pwait) BLOCKS(epoll_pwait2)
    /* clang-format on */
