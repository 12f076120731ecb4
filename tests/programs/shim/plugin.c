/* A library that works in a function named by the build, in its constructor too if asked. */
#include "work.h"

FRAME static void BODY(void) { burn(0.15); }

FRAME void plugin_run(void) { BODY(); }

#ifdef WORK_IN_CONSTRUCTOR
__attribute__((constructor)) FRAME static void plugin_constructor(void) { BODY(); }
#endif
