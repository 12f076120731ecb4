/* Asks a launcher that does not pass on its whole environment to pass on pyrun's part. Not for signal handlers. */
#pragma once

/* Changes the environment of a launcher that is just starting. It is known by the name of its variable for the rank. */
void forward_settings(char **environment, const char *rank_variable);
