// A unit without inlined calls, whose line table has a shorter header.
extern "C" __global__ void clear(float *cells) { cells[0] = 0; }
