/* Runs another program so that the measured one does not notice: without a fork, a SIGCHLD or a child to wait for, and
 * with none of its descriptors. Signals must be blocked. May run in a signal handler. */
#pragma once

/* Keeps the few variables that spawn_and_wait passes on. Not for signal handlers. */
void spawn_configure(char **environment);

/* `command` ends with NULL. Its stderr is appended to the file `errors`, and it is ended after so many seconds. */
void spawn_and_wait(const char *const *command, const char *errors, int most_seconds);
