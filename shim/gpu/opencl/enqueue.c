/* The clEnqueue wrappers. A row's last column is worked out only after the vendor has accepted the arguments. */
#include "gpu/opencl/opencl.h"

static struct gpu_operation moved(enum hs_tally_kind kind, uint64_t bytes) {
    return (struct gpu_operation){.kind = kind, .bytes = bytes};
}

static uint64_t volume(const size_t *region) { return (uint64_t)region[0] * region[1] * region[2]; }

static uint64_t image_bytes(cl_mem image, const size_t *region) {
    return volume(region) * ASK(size_t, clGetImageInfo, image, CL_IMAGE_ELEMENT_SIZE);
}

/* Whether a mapping or a migration moves anything is up to the driver, so they count as implicit copies. */
static struct gpu_operation mapped(const void *start, cl_bitfield flags, uint64_t bytes) {
    mapping_add(start, flags == CL_MAP_READ ? 0 : bytes);
    return moved(HS_TALLY_MIGRATE_D2H, flags & CL_MAP_WRITE_INVALIDATE_REGION ? 0 : bytes);
}

static struct gpu_operation unmapped(const void *start) { return moved(HS_TALLY_MIGRATE_H2D, mapping_remove(start)); }

static struct gpu_operation migrated(cl_bitfield flags, uint64_t bytes) {
    return moved(flags & CL_MIGRATE_MEM_OBJECT_HOST ? HS_TALLY_MIGRATE_D2H : HS_TALLY_MIGRATE_H2D,
                 flags & CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED ? 0 : bytes);
}

static uint64_t objects_bytes(cl_uint count, const cl_mem *objects) {
    uint64_t bytes = 0;
    for (cl_uint i = 0; i < count; i++) bytes += ASK(size_t, clGetMemObjectInfo, objects[i], CL_MEM_SIZE);
    return bytes;
}

static uint64_t svm_bytes(cl_uint count, const void **pointers, const size_t *sizes) {
    uint64_t bytes = 0;
    for (cl_uint i = 0; i < count; i++) bytes += sizes && sizes[i] ? sizes[i] : svm_bytes_from(pointers[i]);
    return bytes;
}

static enum hs_tally_kind svm_direction(const void *from, const void *to) {
    if (svm_bytes_from(from)) return svm_bytes_from(to) ? HS_TALLY_COPY_D2D : HS_TALLY_COPY_D2H;
    return svm_bytes_from(to) ? HS_TALLY_COPY_H2D : HS_TALLY_COPY_H2H;
}

#define WAITS cl_uint wait_count, const cl_event *waits, cl_event *event
#define ALL_WAITS .wait_count = wait_count, .waits = waits, .event = event

#define BEGIN_COMMAND(kind, ...)                                                                                       \
    TIME_CALL(kind);                                                                                                   \
    struct command command = {.queue = queue, __VA_ARGS__}

#define OPERATION(name, parameters, arguments, is_blocking, operation)                                                 \
    WRAPPER(cl_int, name, cl_command_queue queue, UNPACK parameters, WAITS) {                                          \
        BEGIN_COMMAND(HS_TALLY_CALL, ALL_WAITS);                                                                       \
        cl_event *place = command_event_place(&call, &command);                                                        \
        cl_int status = FORWARD(name, queue, UNPACK arguments, wait_count, waits, place);                              \
        if (command_returned(&call, &command, status == CL_SUCCESS))                                                   \
            command_record(&call, &command, is_blocking, operation);                                                   \
        return status;                                                                                                 \
    }

#define MAPPING(name, parameters, arguments, bytes)                                                                    \
    WRAPPER(void *, name, cl_command_queue queue, cl_mem memory, cl_bool blocks, cl_bitfield flags, UNPACK parameters, \
            WAITS, cl_int *error) {                                                                                    \
        BEGIN_COMMAND(HS_TALLY_CALL, ALL_WAITS);                                                                       \
        cl_event *place = command_event_place(&call, &command);                                                        \
        void *start = CREATE(name, error, queue, memory, blocks, flags, UNPACK arguments, wait_count, waits, place);   \
        if (command_returned(&call, &command, start))                                                                  \
            command_record(&call, &command, blocks, mapped(start, flags, bytes));                                      \
        return start;                                                                                                  \
    }

/* A command that only orders others. The older forms have only part of WAITS. */
#define MARKER(name, kind, parameters, arguments, ...)                                                                 \
    WRAPPER(cl_int, name, UNPACK parameters) {                                                                         \
        BEGIN_COMMAND(kind, __VA_ARGS__);                                                                              \
        cl_int status = FORWARD(name, UNPACK arguments);                                                               \
        if (command_returned(&call, &command, status == CL_SUCCESS)) command_record_marker(&call, &command);           \
        return status;                                                                                                 \
    }

#define SHARING(name)                                                                                                  \
    MARKER(name, HS_TALLY_CALL, (cl_command_queue queue, cl_uint count, const cl_mem *objects, WAITS),                 \
           (queue, count, objects, wait_count, waits, event), ALL_WAITS)

#define KERNEL(...) kernel_operation(call.core, command.record->device_handle, kernel, __VA_ARGS__)
#define BOX const size_t *from_origin, const size_t *to_origin, const size_t *region
#define PITCHES size_t row, size_t slice, size_t other_row, size_t other_slice
#define HOST_BOX const size_t *origin, const size_t *host_origin, const size_t *region, PITCHES
#define IMAGE_BOX const size_t *origin, const size_t *region, size_t row, size_t slice

static const size_t one = 1;

// clang-format off
OPERATION(clEnqueueNDRangeKernel,
    (cl_kernel kernel, cl_uint dimensions, const size_t *offset, const size_t *global, const size_t *local),
    (kernel, dimensions, offset, global, local), false, KERNEL(dimensions, global, local))
OPERATION(clEnqueueTask, (cl_kernel kernel), (kernel), false, KERNEL(1, &one, &one))
OPERATION(clEnqueueNativeKernel,
    (void (*routine)(void *), void *data, size_t bytes, cl_uint count, const cl_mem *objects, const void **places),
    (routine, data, bytes, count, objects, places), false,
    ((struct gpu_operation){.kind = HS_TALLY_KERNEL, .kernel = call.core->kernel("<native kernel>")}))

OPERATION(clEnqueueReadBuffer, (cl_mem buffer, cl_bool blocks, size_t offset, size_t bytes, void *host),
    (buffer, blocks, offset, bytes, host), blocks, moved(HS_TALLY_COPY_D2H, bytes))
OPERATION(clEnqueueWriteBuffer, (cl_mem buffer, cl_bool blocks, size_t offset, size_t bytes, const void *host),
    (buffer, blocks, offset, bytes, host), blocks, moved(HS_TALLY_COPY_H2D, bytes))
OPERATION(clEnqueueCopyBuffer, (cl_mem from, cl_mem to, size_t from_offset, size_t to_offset, size_t bytes),
    (from, to, from_offset, to_offset, bytes), false, moved(HS_TALLY_COPY_D2D, bytes))
OPERATION(clEnqueueFillBuffer, (cl_mem buffer, const void *pattern, size_t pattern_bytes, size_t offset, size_t bytes),
    (buffer, pattern, pattern_bytes, offset, bytes), false, moved(HS_TALLY_MEMSET, bytes))

OPERATION(clEnqueueReadBufferRect, (cl_mem buffer, cl_bool blocks, HOST_BOX, void *host),
    (buffer, blocks, origin, host_origin, region, row, slice, other_row, other_slice, host), blocks,
    moved(HS_TALLY_COPY_D2H, volume(region)))
OPERATION(clEnqueueWriteBufferRect, (cl_mem buffer, cl_bool blocks, HOST_BOX, const void *host),
    (buffer, blocks, origin, host_origin, region, row, slice, other_row, other_slice, host), blocks,
    moved(HS_TALLY_COPY_H2D, volume(region)))
OPERATION(clEnqueueCopyBufferRect, (cl_mem from, cl_mem to, BOX, PITCHES),
    (from, to, from_origin, to_origin, region, row, slice, other_row, other_slice), false,
    moved(HS_TALLY_COPY_D2D, volume(region)))

OPERATION(clEnqueueReadImage, (cl_mem image, cl_bool blocks, IMAGE_BOX, void *host),
    (image, blocks, origin, region, row, slice, host), blocks, moved(HS_TALLY_COPY_D2H, image_bytes(image, region)))
OPERATION(clEnqueueWriteImage, (cl_mem image, cl_bool blocks, IMAGE_BOX, const void *host),
    (image, blocks, origin, region, row, slice, host), blocks, moved(HS_TALLY_COPY_H2D, image_bytes(image, region)))
OPERATION(clEnqueueCopyImage, (cl_mem from, cl_mem to, BOX),
    (from, to, from_origin, to_origin, region), false, moved(HS_TALLY_COPY_D2D, image_bytes(from, region)))
OPERATION(clEnqueueCopyImageToBuffer,
    (cl_mem image, cl_mem buffer, const size_t *origin, const size_t *region, size_t offset),
    (image, buffer, origin, region, offset), false, moved(HS_TALLY_COPY_D2D, image_bytes(image, region)))
OPERATION(clEnqueueCopyBufferToImage,
    (cl_mem buffer, cl_mem image, size_t offset, const size_t *origin, const size_t *region),
    (buffer, image, offset, origin, region), false, moved(HS_TALLY_COPY_D2D, image_bytes(image, region)))
OPERATION(clEnqueueFillImage, (cl_mem image, const void *colour, const size_t *origin, const size_t *region),
    (image, colour, origin, region), false, moved(HS_TALLY_MEMSET, image_bytes(image, region)))

MAPPING(clEnqueueMapBuffer, (size_t offset, size_t bytes), (offset, bytes), bytes)
MAPPING(clEnqueueMapImage, (const size_t *origin, const size_t *region, size_t *row, size_t *slice),
    (origin, region, row, slice), image_bytes(memory, region))
OPERATION(clEnqueueUnmapMemObject, (cl_mem memory, void *start), (memory, start), false, unmapped(start))
OPERATION(clEnqueueMigrateMemObjects, (cl_uint count, const cl_mem *objects, cl_bitfield flags),
    (count, objects, flags), false, migrated(flags, objects_bytes(count, objects)))

OPERATION(clEnqueueSVMMemcpy, (cl_bool blocks, void *to, const void *from, size_t bytes),
    (blocks, to, from, bytes), blocks, moved(svm_direction(from, to), bytes))
OPERATION(clEnqueueSVMMemFill, (void *start, const void *pattern, size_t pattern_bytes, size_t bytes),
    (start, pattern, pattern_bytes, bytes), false, moved(HS_TALLY_MEMSET, bytes))
OPERATION(clEnqueueSVMMap, (cl_bool blocks, cl_bitfield flags, void *start, size_t bytes),
    (blocks, flags, start, bytes), blocks, mapped(start, flags, bytes))
OPERATION(clEnqueueSVMUnmap, (void *start), (start), false, unmapped(start))
OPERATION(clEnqueueSVMMigrateMem, (cl_uint count, const void **pointers, const size_t *sizes, cl_bitfield flags),
    (count, pointers, sizes, flags), false, migrated(flags, svm_bytes(count, pointers, sizes)))

MARKER(clEnqueueMarkerWithWaitList, HS_TALLY_CALL, (cl_command_queue queue, WAITS),
    (queue, wait_count, waits, event), ALL_WAITS)
MARKER(clEnqueueBarrierWithWaitList, HS_TALLY_STREAM_WAIT, (cl_command_queue queue, WAITS),
    (queue, wait_count, waits, event), ALL_WAITS)
MARKER(clEnqueueMarker, HS_TALLY_CALL, (cl_command_queue queue, cl_event *event), (queue, event), .event = event)
MARKER(clEnqueueBarrier, HS_TALLY_STREAM_WAIT, (cl_command_queue queue), (queue), .event = NULL)
MARKER(clEnqueueWaitForEvents, HS_TALLY_STREAM_WAIT,
    (cl_command_queue queue, cl_uint wait_count, const cl_event *waits), (queue, wait_count, waits),
    .wait_count = wait_count, .waits = waits)
SHARING(clEnqueueAcquireGLObjects)
SHARING(clEnqueueReleaseGLObjects)
SHARING(clEnqueueAcquireEGLObjectsKHR)
SHARING(clEnqueueReleaseEGLObjectsKHR)
// clang-format on

WRAPPER(cl_int, clEnqueueSVMFree, cl_command_queue queue, cl_uint count, void **pointers,
        void (*routine)(cl_command_queue, cl_uint, void **, void *), void *data, WAITS) {
    BEGIN_COMMAND(HS_TALLY_FREE, ALL_WAITS);
    cl_int status = FORWARD(clEnqueueSVMFree, queue, count, pointers, routine, data, wait_count, waits, event);
    if (!command_returned(&call, &command, status == CL_SUCCESS)) return status;
    command_record_marker(&call, &command);
    /* The program's own routine would call clSVMFree. */
    for (cl_uint i = 0; !routine && pointers && i < count; i++) svm_remove(pointers[i]);
    return status;
}
