/* An MPI of no known family, or a program that uses it. */
#include <stdio.h>
#include <time.h>

int MPI_Init(void), MPI_Comm_rank(void), MPI_Send(double seconds);

#ifdef LIBRARY
int MPI_Init(void) { return 1; }
int MPI_Comm_rank(void) { return 2; }

int MPI_Send(double seconds) {
    while (clock() < seconds * CLOCKS_PER_SEC)
        for (volatile int i = 0; i < 100000; i++) continue;
    return 3;
}
#else
int main(void) { printf("%d %d %d\n", MPI_Init(), MPI_Comm_rank(), MPI_Send(0.3)); }
#endif
