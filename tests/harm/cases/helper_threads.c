/* Has glibc start threads by itself, for asynchronous I/O and SIGEV_THREAD, before it starts any of its own.
 * They bypass pthread_create, yet call a profiler's wrappers, and the first makes glibc install its signal handlers. */
#include "case.h"
#include <aio.h>
#include <semaphore.h>

static sem_t notified;

CASE_WORK uint64_t case_work(uint64_t value, long units) { return spin(value, units); }

static void notify(union sigval value) {
    usleep(100);
    CHECK(value.sival_int == 42 && case_work(1, 500) != 0 && sem_post(&notified) == 0);
}

int main(void) {
    struct sigevent event = {.sigev_notify = SIGEV_THREAD, .sigev_notify_function = notify, .sigev_value = {42}};
    uint64_t sum = 1, read_back;
    timer_t timer;
    int file = open("data", O_CREAT | O_RDWR, 0600);
    CHECK(file >= 0 && sem_init(&notified, 0, 0) == 0 && timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    for (int round = 0; round < 20; round++) {
        struct aiocb request = {.aio_fildes = file, .aio_buf = &sum, .aio_nbytes = 8, .aio_sigevent = event};
        CHECK(aio_write(&request) == 0 && sem_wait(&notified) == 0 && aio_return(&request) == 8);
        request = (struct aiocb){.aio_fildes = file, .aio_buf = &read_back, .aio_nbytes = 8};
        request.aio_sigevent.sigev_notify = SIGEV_NONE;
        CHECK(aio_read(&request) == 0 && aio_suspend(&(const struct aiocb *){&request}, 1, NULL) == 0);
        CHECK(aio_return(&request) == 8 && read_back == sum);
        CHECK(timer_settime(timer, 0, &(struct itimerspec){.it_value = {0, 1000000}}, NULL) == 0);
        sum = case_work(sum, 9000);
        CHECK(sem_wait(&notified) == 0);
    }
    CHECK(timer_delete(timer) == 0 && setgid(getgid()) == 0);
    return done(sum);
}
