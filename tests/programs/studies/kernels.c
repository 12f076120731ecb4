/* kernels TICKS SPINS: launches `tick` so often, and `spin` once with so many steps. */
#include "../gpu/opencl_setup.h"

int main(int count, char **words) {
    if (count != 3) return 2;
    open_context();
    cl_command_queue queue = new_queue(0);
    cl_mem buffer = new_buffer();
    cl_kernel tick = new_kernel("tick", buffer, 1), spin = new_kernel("spin", buffer, atoi(words[2]));
    for (int left = atoi(words[1]); left > 0; left--) launch(queue, tick, NO_EVENTS);
    launch(queue, spin, NO_EVENTS);
    CHECK(clFinish(queue));
}
