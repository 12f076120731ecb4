/* Uses MPI only if it is there, as libraries with an optional parallel mode do. */
#include "case.h"
#include <dlfcn.h>

extern int MPI_Init(int *, char ***) __attribute__((weak));
extern int PMPI_Barrier(int) __attribute__((weak));
extern int MPI_Send_c(void) __attribute__((weak));

CASE_WORK uint64_t case_work(void) { return spin(1, 100000); }

int main(void) {
    CHECK(!MPI_Init && !PMPI_Barrier && !MPI_Send_c);
    const char *names[] = {"MPI_Init", "MPI_Initialized", "MPI_Get_version", "PMPI_Send", "mpi_init_"};
    for (int i = 0; i < COUNT(names); i++) CHECK(!dlsym(RTLD_DEFAULT, names[i]) && !dlsym(RTLD_NEXT, names[i]));
    return done(case_work());
}
