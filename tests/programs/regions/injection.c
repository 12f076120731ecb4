/* A user's own tool for NVTX. */
#include <stdio.h>

int InitializeInjectionNvtx2(void *tables) { return tables && puts("own tool") > 0; }
