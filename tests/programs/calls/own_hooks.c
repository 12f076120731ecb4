/* Hooks of the program's own, which print how often they were called. */
#include <stdio.h>

#define UNSEEN __attribute__((no_instrument_function))

static long entries, exits;

UNSEEN void on_entry(void *function, void *call_site) __asm__("__cyg_profile_func_enter");
UNSEEN void on_return(void *function, void *call_site) __asm__("__cyg_profile_func_exit");

void on_entry(void *function, void *call_site) { entries += function && call_site; }
void on_return(void *function, void *call_site) { exits += function && call_site; }

UNSEEN __attribute__((destructor)) static void report(void) { printf("%ld %ld\n", entries, exits); }
