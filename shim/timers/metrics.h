/* The metrics of time. running.c charges the time on a CPU, and waiting.c the rest. */
#pragma once

#include "core/definitions.h"

extern struct metric cputime, realtime, realtime_on_cpu, realtime_off_cpu;
