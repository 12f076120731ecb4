/* Has the stand-ins act out a real trace, from lines on the standard input:
 *
 *   call DOMAIN CALLBACK ID
 *   work KIND DIRECTION DEVICE STREAM ID START DURATION BYTES REGISTERS SHARED GRID*3 BLOCK*3 NAME
 *
 * The trace's times count from a second after the start, so that every launch comes before its work. */
#include "cuda_standin/standin.h"

int main(void) {
    cuInit(0);
    CUcontext context = standin_new_context(0);
    uint64_t origin_ns = standin_now_ns() + 1000000000, end_ns = 0;
    static const uintptr_t parameters[16];
    for (char word[8]; scanf("%7s", word) == 1;) {
        if (strcmp(word, "call") == 0) {
            struct api_call call = {.data.functionParams = parameters};
            uint32_t id;
            if (scanf("%u %u %u", &call.domain, &call.id, &id) != 3) return 1;
            standin_enter(&call, id);
            standin_leave(&call, CUDA_SUCCESS);
            continue;
        }
        struct work w = {0};
        if (scanf("%u %u %u %u %u %lu %lu %lu %u %u %u %u %u %u %u %u %m[^\n]", &w.kind, &w.direction, &w.device,
                  &w.stream, &w.id, &w.start_ns, &w.duration_ns, &w.bytes, &w.registers, &w.shared_bytes, &w.grid[0],
                  &w.grid[1], &w.grid[2], &w.block[0], &w.block[1], &w.block[2], (char **)&w.name) != 17)
            return 1;
        w.start_ns += origin_ns;
        if (end_ns < w.start_ns + w.duration_ns) end_ns = w.start_ns + w.duration_ns;
        standin_tool->submit(context, &w);
    }
    return standin_wait_until(end_ns);
}
