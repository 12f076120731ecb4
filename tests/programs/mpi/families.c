/* Every family of MPI calls, on three ranks. */
#include "collectives.h"
#include "messages.h"

STEP one_sided(void) {
    MPI_Win window;
    int *base;
    CALL(Win_allocate, 400, 4, MPI_INFO_NULL, WORLD, &base, &window);
    CALL(Win_fence, 0, window);
    MOVE(ONE_SIDED, 12, Put, out, 3, MPI_INT, next, 0, 3, MPI_INT, window);
    CALL(Put, out, 3, MPI_INT, MPI_PROC_NULL, 0, 3, MPI_INT, window);
    MOVE(ONE_SIDED, 16, Get, in, 4, MPI_INT, next, 10, 4, MPI_INT, window);
    MOVE(ONE_SIDED, 20, Accumulate, out, 5, MPI_INT, next, 20, 5, MPI_INT, MPI_SUM, window);
    CALL(Win_fence, MPI_MODE_NOSUCCEED, window);

    CALL(Win_lock, MPI_LOCK_SHARED, next, 0, window);
    MOVE(ONE_SIDED, 24, Get_accumulate, NULL, 0, MPI_INT, in, 6, MPI_INT, next, 0, 6, MPI_INT, MPI_NO_OP, window);
    MOVE(ONE_SIDED, 4, Fetch_and_op, out, in + 10, MPI_INT, next, 10, MPI_SUM, window);
    MOVE(ONE_SIDED, 4, Compare_and_swap, out, out + 1, in + 11, MPI_INT, next, 11, window);
    CALL(Win_flush, next, window);
    MOVE(ONE_SIDED, 4, Rput, out, 1, MPI_INT, next, 20, 1, MPI_INT, window, &requests[0]);
    MOVE(ONE_SIDED, 8, Rget, in, 2, MPI_INT, next, 30, 2, MPI_INT, window, &requests[1]);
    MOVE(ONE_SIDED, 12, Raccumulate, out, 3, MPI_INT, next, 40, 3, MPI_INT, MPI_SUM, window, &requests[2]);
    MOVE(ONE_SIDED, 16, Rget_accumulate, out, 4, MPI_INT, in + 9, 4, MPI_INT, next, 50, 4, MPI_INT, MPI_SUM, window,
         &requests[3]);
    CALL(Waitall, 4, requests, MPI_STATUSES_IGNORE);
    CALL(Win_unlock, next, window);
    CALL(Win_free, &window);
}

#define ACCESS(metric, verb, buffer)                                                                                   \
    MOVE(metric, 4, File_##verb, file, buffer, 1, MPI_INT, MPI_STATUS_IGNORE);                                         \
    MOVE(metric, 8, File_##verb##_at, file, 100, buffer, 2, MPI_INT, statuses);                                        \
    MOVE(metric, 12, File_##verb##_all, file, buffer, 3, MPI_INT, MPI_STATUS_IGNORE);                                  \
    MOVE(metric, 16, File_##verb##_at_all, file, 200 + 16 * rank, buffer, 4, MPI_INT, MPI_STATUS_IGNORE);              \
    MOVE(metric, 20, File_i##verb##_at, file, 300, buffer, 5, MPI_INT, &request), WAIT(request);                       \
    MOVE(metric, 24, File_##verb##_shared, file, buffer, 6, MPI_INT, MPI_STATUS_IGNORE);                               \
    MOVE(metric, 28, File_##verb##_ordered, file, buffer, 7, MPI_INT, MPI_STATUS_IGNORE);                              \
    MOVE(metric, 32, File_##verb##_all_begin, file, buffer, 8, MPI_INT);                                               \
    CALL(File_##verb##_all_end, file, buffer, MPI_STATUS_IGNORE)

STEP files(void) {
    MPI_File file;
    CALL(File_open, WORLD, "data", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    CALL(File_set_size, file, 1000);
    ACCESS(WRITTEN, write, out);
    CALL(File_sync, file);
    ACCESS(READ, read, in);
    MOVE(READ, 40, File_read_at, file, 960, in, 100, MPI_INT, MPI_STATUS_IGNORE);
    CALL(File_close, &file);
}

int main(void) {
    begin(MPI_THREAD_SINGLE);
    send_modes(), exchanges(), wildcards(), completions(), persistent(), probes(), cancellation(), newer_forms();
    collectives(), in_place(), topologies(), communicators(), two_groups(), freed_by_callback();
    one_sided(), files();
    MPI_Finalize();
    return 0;
}
