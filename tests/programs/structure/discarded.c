// With --gc-sections this function is dropped. Its debug information stays, at address 0, and reaches over the rest.
extern volatile unsigned discarded_sink;

static inline __attribute__((always_inline)) void discarded_step(void) { discarded_sink = discarded_sink * 3 + 1; }

#define TIMES_4(code) code code code code

void discarded(void) { TIMES_4(TIMES_4(TIMES_4(TIMES_4(TIMES_4(discarded_step();););););); }
