/* Chooses blocks at random, and weighs them so that every sum is right on average. It uses only integers, so the
 * program's floating-point flags and traps play no part. Everything here may run in a signal handler. */
#pragma once

#include "memory/heap.h"

void sampling_seed(uint64_t seed);

/* For a block that does not fit in the gap. Draws the next gap, and if the block is a sample, sets its weights. */
bool sampling_weigh(struct heap_sampler *sampler, uint64_t mean_gap, uint64_t bytes, struct heap_block *block);
