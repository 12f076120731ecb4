/* Locks all of its memory, now and to come, under the 8 MB limit that users commonly have, and starts threads.
 * A profiler's own memory counts against that limit, touched or not. */
#include "case.h"
#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/syscall.h>

CASE_WORK void *case_work(void *seed) { return (void *)spin((uintptr_t)seed, 50000); }

static void obey_limit_even_as_root(void) {
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct capabilities[2];
    CHECK(syscall(SYS_capget, &header, capabilities) == 0);
    capabilities[0].effective &= ~(1U << CAP_IPC_LOCK);
    CHECK(syscall(SYS_capset, &header, capabilities) == 0);
}

int main(void) {
    struct rlimit limit;
    CHECK(getrlimit(RLIMIT_MEMLOCK, &limit) == 0);
    limit.rlim_cur = limit.rlim_max < 8 << 20 ? limit.rlim_max : 8 << 20;
    CHECK(setrlimit(RLIMIT_MEMLOCK, &limit) == 0);
    obey_limit_even_as_root();
    printf("mlockall gives %d\n", mlockall(MCL_CURRENT | MCL_FUTURE));

    pthread_attr_t attributes;
    pthread_t threads[3];
    uint64_t sum = 0;
    CHECK(pthread_attr_init(&attributes) == 0 && pthread_attr_setstacksize(&attributes, 1 << 17) == 0);
    for (long i = 0; i < COUNT(threads); i++)
        CHECK(pthread_create(&threads[i], &attributes, case_work, (void *)i) == 0);
    for (int i = 0; i < COUNT(threads); i++) sum += join_thread(threads[i]);
    return done(sum + (uintptr_t)case_work(NULL));
}
