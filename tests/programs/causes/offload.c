/* MPI and OpenCL. In the scenes, the host marks where it begins to wait and where it goes on. */
#include <mpi.h>

#include "../gpu/opencl_setup.h"
#include "work.h"

enum { ROUNDS = 4, SIDE = 1024, SWEEPS = 300 };

static const char *source =
    "kernel void slow(global ulong *data, long n) { ulong v = data[0]; while (n--) v = v * v + 1; data[0] = v; }\n"
    "kernel void quick(global ulong *data, long n) { data[1] = n; }\n"
    "kernel void relax_on_device(global const float *in, global float *out, int side, int rows, int times) {\n"
    "    for (int t = 0; t < times; t++) for (int y = 1; y <= rows; y++) for (int x = 1; x < side - 1; x++) {\n"
    "        int i = y * side + x;\n"
    "        out[i] = (out[i] * t + in[i - 1] + in[i + 1] + in[i - side] + in[i + side]) / (4 + t); } }\n";

static int rank, size;
static cl_command_queue queue;

static cl_kernel counting_kernel(const char *name, double units) {
    cl_mem buffer = new_buffer();
    cl_kernel kernel = MAKE(clCreateKernel, program, name);
    cl_long steps = (cl_long)(scaled(name, units) * 750000);
    CHECK(clSetKernelArg(kernel, 0, sizeof(cl_mem), (void *)&buffer));
    CHECK(clSetKernelArg(kernel, 1, sizeof steps, &steps));
    return kernel;
}

/* Rank 0 waits for its kernel, and any other rank for rank 0. */
static void await_kernel(const char *how) {
    cl_kernel slow = counting_kernel("slow", 120), quick = counting_kernel("quick", 0);
    cl_command_queue other = new_queue(0);
    for (int round = 0; round < ROUNDS; round++) {
        cl_event event;
        if (rank == 0) launch(queue, slow, 0, NULL, &event), clFlush(queue);
        common(20);
        mark(rank);
        if (rank == 0) {
            if (!strcmp(how, "polling"))
                while (state_of(event) != CL_COMPLETE) {
                }
            if (!strcmp(how, "streams")) launch(other, quick, 1, &event, NULL), CHECK(clFinish(other));
            CHECK(clFinish(queue));
            mark(rank);
        }
        MPI_Barrier(MPI_COMM_WORLD);
    }
}

FRAME void relax_on_host(const float *in, float *out, int first, int last, int times) {
    for (int t = 0; t < times; t++)
        for (int y = first; y <= last; y++)
            for (int i = y * SIDE + 1; i < (y + 1) * SIDE - 1; i++)
                out[i] = (out[i] * (float)t + in[i - 1] + in[i + 1] + in[i - SIDE] + in[i + SIDE]) / (float)(4 + t);
}

static void move_row(cl_mem buffer, int row, float *grid, int is_upload) {
    size_t bytes = SIDE * sizeof(float), offset = row * bytes;
    float *data = grid + (size_t)row * SIDE;
    CHECK(is_upload ? clEnqueueWriteBuffer(queue, buffer, CL_TRUE, offset, bytes, data, NO_EVENTS)
                    : clEnqueueReadBuffer(queue, buffer, CL_TRUE, offset, bytes, data, NO_EVENTS));
}

/* Each rank has a block of rows. The device sweeps the first of them and the host the rest. */
static void jacobi(double offloaded) {
    static float grids[2][(SIDE + 2) * SIDE];
    int side = SIDE, rows = (int)(offloaded * SIDE), times = (int)scaled("relax_on_device", 16);
    for (int i = 0; i < (SIDE + 2) * SIDE; i++) grids[0][i] = grids[1][i] = (float)(1 + i % 7);
    cl_mem buffers[2];
    for (int i = 0; i < 2; i++)
        buffers[i] = MAKE(clCreateBuffer, context, CL_MEM_COPY_HOST_PTR, sizeof *grids, grids[i]);
    cl_kernel kernel = MAKE(clCreateKernel, program, "relax_on_device");
    int *numbers[] = {&side, &rows, &times};
    for (int i = 0; i < 3; i++) CHECK(clSetKernelArg(kernel, 2 + i, sizeof(int), numbers[i]));

    int up = (rank + size - 1) % size, down = (rank + 1) % size;
    for (int sweep = 0; sweep < SWEEPS; sweep++) {
        int from = sweep % 2, to = 1 - from;
        float *out = grids[to];
        CHECK(clSetKernelArg(kernel, 0, sizeof(cl_mem), (void *)&buffers[from]));
        CHECK(clSetKernelArg(kernel, 1, sizeof(cl_mem), (void *)&buffers[to]));
        launch(queue, kernel, 0, NULL, NULL);
        CHECK(clFlush(queue));
        relax_on_host(grids[from], out, rows + 1, SIDE, (int)scaled("relax_on_host", 8));
        CHECK(clFinish(queue));
        move_row(buffers[to], 1, out, 0);
        move_row(buffers[to], rows, out, 0);
        float *first = out + SIDE, *last = out + (size_t)SIDE * SIDE;
        MPI_Sendrecv(first, SIDE, MPI_FLOAT, up, 0, last + SIDE, SIDE, MPI_FLOAT, down, 0, MPI_COMM_WORLD,
                     MPI_STATUS_IGNORE);
        MPI_Sendrecv(last, SIDE, MPI_FLOAT, down, 1, out, SIDE, MPI_FLOAT, up, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        move_row(buffers[to], 0, out, 1);
        move_row(buffers[to], rows + 1, out, 1);
    }
}

int main(int count, char **arguments) {
    MPI_Init(&count, &arguments);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    open_context();
    program = MAKE(clCreateProgramWithSource, context, 1, &source, NULL);
    CHECK(clBuildProgram(program, 0, NULL, "", NULL, NULL));
    queue = new_queue(0);
    MPI_Allreduce(MPI_IN_PLACE, &count, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    if (!strcmp(arguments[1], "jacobi"))
        jacobi(strtod(arguments[2], NULL));
    else
        await_kernel(arguments[1]);
    save_marks(rank);
    return MPI_Finalize();
}
