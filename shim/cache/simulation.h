/* Steers callgrind from inside the program: it simulates only while the run is being measured. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Not for signal handlers. */
void simulation_start(char **environment);
void simulation_restart_in_child(void);

/* The rest may run in a signal handler. */

/* Switches the simulation on or off, if the time, a pause or the chosen function calls for that. */
void simulation_follow(void);

/* Writes the counts so far, which an exec would lose. */
void simulation_save(void);

/* Shared with function.c: the calls of the chosen function that have begun and ended, and whether all is simulated. */
extern uint64_t simulation_entries, simulation_exits;
extern bool simulation_is_on;
