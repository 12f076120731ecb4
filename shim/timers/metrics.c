#include "timers/metrics.h"

struct metric cputime = {"CPUTIME", "CPU time, in user and kernel mode", HS_UNIT_NANOSECONDS, true, 0};
struct metric realtime = {"REALTIME", "Wall-clock time, waiting included", HS_UNIT_NANOSECONDS, true, 0};
struct metric realtime_on_cpu = {"REALTIME:ON_CPU", "Wall-clock time spent running", HS_UNIT_NANOSECONDS, false, 0};
struct metric realtime_off_cpu = {"REALTIME:OFF_CPU", "Wall-clock time spent blocked or waiting for a CPU",
                                  HS_UNIT_NANOSECONDS, false, 0};
