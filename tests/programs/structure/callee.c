#include "mix.h"

unsigned scramble(unsigned value);
unsigned scramble(unsigned value) { return mix(value) >> 7; } // calls mix
