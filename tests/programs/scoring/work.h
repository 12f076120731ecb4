/* Work of a fixed amount, so that two runs make the same calls and take about as long. */
#pragma once

static volatile double sink;

__attribute__((noinline, no_instrument_function)) static void work(long rounds) {
    double sum = 0;
    for (long i = 0; i < rounds; i++) sum = sum * 0.5 + (double)i;
    sink = sum;
}
