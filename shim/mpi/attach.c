/* Puts the wrappers in front of an MPI library when one is loaded. Both names of a function are wrapped, since the
 * Fortran bindings call either. */
#include "core/definitions.h"
#include "mpi/functions.h"
#include "mpi/recording.h"

/* Each function needs an entry point of its own, which only says which one it is. */
enum { ENTRIES = 400 };

static struct mpi_function functions[ENTRIES];

#define ENTRY(number)                                                                                                  \
    static int entry_##number(long a, long b, long c, long d, long e, long f, long g, long h, long i, long j, long k,  \
                              long l, long m) {                                                                        \
        long words[MOST_PARAMETERS] = {a, b, c, d, e, f, g, h, i, j, k, l, m};                                         \
        return mpi_wrapper(&functions[(number)-1000], words, __builtin_return_address(0));                             \
    }
#define ADDRESS(number) entry_##number,
#define TEN(F, n) F(n##0) F(n##1) F(n##2) F(n##3) F(n##4) F(n##5) F(n##6) F(n##7) F(n##8) F(n##9)
#define FIFTY(F, n, a, b, c, d, e) TEN(F, n##a) TEN(F, n##b) TEN(F, n##c) TEN(F, n##d) TEN(F, n##e)
#define HUNDRED(F, n) FIFTY(F, n, 0, 1, 2, 3, 4) FIFTY(F, n, 5, 6, 7, 8, 9)
#define EACH_ENTRY(F) HUNDRED(F, 10) HUNDRED(F, 11) HUNDRED(F, 12) HUNDRED(F, 13)

EACH_ENTRY(ENTRY)
static mpi_entry *const entries[ENTRIES] = {EACH_ENTRY(ADDRESS)};

static bool wrap(const struct library *library) {
    static struct rebinding rebindings[2 * ENTRIES];
    size_t count = 0;
    for (size_t i = 0, position = 0; i < ENTRIES && table_next(library, &position, &functions[i]); i++) {
        void *profiled = library_redefine(library, functions[i].name, entries[i]);
        void *plain = library_redefine(library, functions[i].label.name, entries[i]);
        if (profiled) rebindings[count++] = (struct rebinding){profiled, entries[i]};
        if (plain && plain != profiled) rebindings[count++] = (struct rebinding){plain, entries[i]};
    }
    libraries_rebind(rebindings, count);
    return count;
}

static struct library wrapped;
static bool has_seen_another;

static void on_library(const struct library *library) {
    void *start = library_symbol(library, "MPI_Init");
    if (!start || start == entries[0]) return;
    /* A profiling layer or a translation of the interface may come before or after the real one. */
    if (wrapped.dynamic && wrapped.dynamic != library->dynamic && library_is_loaded(&wrapped)) return;
    if (abi_recognise(library) && wrap(library))
        wrapped = *library;
    else
        has_seen_another |= library_symbol(library, "MPI_Comm_rank") && library_symbol(library, "MPI_Send");
}

static void after_libraries(void) {
    if (has_seen_another && !wrapped.dynamic)
        complain("this MPI is not one that hpcscope knows, so MPI calls are sampled but not counted or traced");
    has_seen_another = false;
}

/* MPI is noticed without being asked for. */
static bool configure(char **environment) {
    (void)environment;
    return true;
}

SOURCE(source) = {
    .state_bytes = sizeof(struct mpi_thread),
    .configure = configure,
    .stop_thread = mpi_stop_thread,
    .settle_thread = mpi_settle_thread,
    .on_library = on_library,
    .after_libraries = after_libraries,
};

const struct source *const mpi_source = &source;
