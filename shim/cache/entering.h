/* With -e CACHE, each program that is to be measured starts itself again under Valgrind, before any of its code has
 * run. Launchers and shells thus stay outside, however they nest. Nothing here may run in a signal handler. */
#pragma once

#include <stdbool.h>

/* Whether this is Valgrind's own launcher. */
bool is_entering_valgrind(char **environment);

/* Whether this is a shell or one of its tools. */
bool is_left_unsimulated(char **environment);

/* Returns if the program runs under Valgrind already, or cannot. */
void enter_valgrind(char **environment);
