/* Stands in for ROCTX's library. */
#include <stdint.h>

static int level;
static uint64_t next_id;

int roctxRangePushA(const char *name) { return name ? level++ : -1; }
int roctxRangePop(void) { return level ? --level : -1; }
uint64_t roctxRangeStartA(const char *name) { return name ? next_id++ : 0; }
void roctxRangeStop(uint64_t id) { next_id += id + 100; }
