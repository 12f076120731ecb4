/* Runs OpenMP loops, tasks and nested teams, whose runtime waits on futexes of its own and ends threads as teams
 * shrink. A profiler must not change the teams or the results. */
/* Flags: -fopenmp */
#include "case.h"

/* From omp.h, which only one of the compilers comes with. */
int omp_get_num_procs(void), omp_get_num_threads(void);
void omp_set_max_active_levels(int levels);

CASE_WORK uint64_t case_work(uint64_t value) { return spin(value, 2000); }

int main(void) {
    uint64_t sum = 0;
    int team = omp_get_num_procs() + 1; /* with more threads than cores, the runtime sleeps instead of spinning */
    omp_set_max_active_levels(2);
#pragma omp parallel for num_threads(team + 2) schedule(dynamic) reduction(+ : sum)
    for (int i = 0; i < 60; i++) sum += case_work(i);
#pragma omp parallel num_threads(team)
#pragma omp single
    for (int i = 0; i < 20; i++) {
#pragma omp task
#pragma omp parallel num_threads(2)
        {
            uint64_t result = case_work(i) + omp_get_num_threads();
#pragma omp critical
            sum += result;
        }
    }
    return done(sum);
}
