/* What is known about each kernel: its name, its binary, and what it needs of a multiprocessor. */
#include <pthread.h>
#include <stdlib.h>

#include "gpu/amd/amd.h"

enum { BUCKETS = 1 << 15, SHAPES = 1 << 12, DEEPEST_CONFIGURATION = 8, FAT_BINARY_MAGIC = 0x48495046 };

/* A kernel or a fat binary, by its handle. A handle that HIP gives out again takes over its entry. Libraries register
 * tens of thousands of kernels, so names and binaries are read only once a launch has shown that they are in use. */
struct entry {
    struct entry *next;
    const void *handle;
    struct known {
        uint64_t serial; /* 0 if nothing is known */
        bool is_loaded;
        const char *name;
        struct label *label;
        struct entry *binary;
        const void *image; /* of a binary that has not been dumped */
    } known;
};

struct shape {
    uint64_t key;
    uint32_t registers, static_shared_bytes, resident_blocks;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct entry *buckets[BUCKETS];
static struct shape shapes[SHAPES];
static uint64_t serials;

static void acquire(void) { pthread_mutex_lock(&lock); }
static void release(void) { pthread_mutex_unlock(&lock); }

__attribute__((constructor)) static void prepare_for_forks(void) { pthread_atfork(acquire, release, release); }

static struct entry **bucket_of(const void *handle) { return &buckets[hash_mix(0, (uintptr_t)handle) % BUCKETS]; }

static struct entry *find(const void *handle) {
    struct entry *entry = *bucket_of(handle);
    while (entry && entry->handle != handle) entry = entry->next;
    return entry;
}

static void remember(const void *handle, struct known known, const void *binary) {
    int program_errno = errno;
    acquire();
    struct entry *entry = find(handle);
    if (!entry && (entry = calloc(1, sizeof *entry))) {
        *entry = (struct entry){.next = *bucket_of(handle), .handle = handle};
        *bucket_of(handle) = entry;
    }
    known.serial = ++serials;
    known.binary = binary ? find(binary) : NULL;
    if (entry) entry->known = known;
    release();
    errno = program_errno;
}

static bool is_measured(void) { return hpcscope_gpu_core && hpcscope_gpu_core(HS_GPU_AMD); }

void *__hipRegisterFatBinary(const void *wrapper) { /* NOLINT(bugprone-reserved-identifier) */
    __typeof__(__hipRegisterFatBinary) *real = VENDOR(__hipRegisterFatBinary);
    void *handle = real ? real(wrapper) : NULL;
    if (!handle || !is_measured()) return handle;
    struct cursor fields = cursor_over((uintptr_t)wrapper, 16);
    bool is_embedded = (uint32_t)cursor_unsigned(&fields, 8) == FAT_BINARY_MAGIC;
    remember(handle, (struct known){.image = is_embedded ? (void *)cursor_unsigned(&fields, 8) : NULL}, NULL);
    return handle;
}

/* NOLINTNEXTLINE(bugprone-reserved-identifier) */
void __hipRegisterFunction(void *binary, const void *stub, char *device_function, const char *name,
                           unsigned thread_limit, void *thread, void *block, void *block_size, void *grid_size,
                           int *warp_size) {
    __typeof__(__hipRegisterFunction) *real = VENDOR(__hipRegisterFunction);
    if (real) real(binary, stub, device_function, name, thread_limit, thread, block, block_size, grid_size, warp_size);
    if (is_measured()) remember(stub, (struct known){.name = name}, binary);
}

void name_function(const struct gpu_core *core, const void *function, const char *name) {
    remember(function, (struct known){.is_loaded = true, .label = core->kernel(name)}, NULL);
}

struct label *name_launched_kernel(const struct gpu_core *core, const struct launch *launch) {
    const void *image = NULL;
    acquire();
    struct entry *entry = find(launch->function);
    if (entry && !entry->known.label) {
        entry->known.label = core->kernel(entry->known.name);
        struct entry *binary = entry->known.binary;
        if (binary) image = binary->known.image, binary->known.image = NULL;
    }
    struct label *label = entry ? entry->known.label : NULL;
    release();
    if (image) dump_image(core, image);
    if (label || !launch->is_loaded) return label;
    /* The function came from another call than hipModuleGetFunction. */
    __typeof__(hipKernelNameRef) *name_of = VENDOR(hipKernelNameRef);
    return name_of ? core->kernel(name_of(launch->function)) : NULL;
}

static struct shape ask_shape(const void *function, bool is_loaded, int threads, size_t shared_bytes) {
    struct hip_function_attributes attributes = {0};
    int blocks = 0, static_bytes = 0;
    if (is_loaded && OWN(hipFuncGetAttribute, &attributes.registers, HIP_FUNCTION_REGISTERS, function)) {
        OWN(hipFuncGetAttribute, &static_bytes, HIP_FUNCTION_SHARED_BYTES, function);
        OWN(hipModuleOccupancyMaxActiveBlocksPerMultiprocessor, &blocks, function, threads, shared_bytes);
    } else if (!is_loaded && OWN(hipFuncGetAttributes, &attributes, function)) {
        static_bytes = (int)attributes.shared_bytes;
        OWN(hipOccupancyMaxActiveBlocksPerMultiprocessor, &blocks, function, threads, shared_bytes);
    }
    return (struct shape){0, (uint32_t)attributes.registers, (uint32_t)static_bytes, (uint32_t)blocks};
}

/* This comes before the launch. Asking has HIP load the kernel's code, which would otherwise be inside its time. */
void shape_kernel(struct hip_call *call, struct bracket *bracket) {
    const struct launch *launch = &bracket->launch;
    struct gpu_operation *operation = &bracket->watch.operation;
    acquire();
    struct entry *entry = find(launch->function);
    struct known known = entry ? entry->known : (struct known){0};
    uint64_t key = hash_mix(hash_mix(0, known.serial * MOST_DEVICES + (uint64_t)bracket->device),
                            (uint64_t)operation->block_threads << 32 | operation->dynamic_shared_bytes);
    struct shape shape = shapes[key % SHAPES];
    release();
    if (!known.serial || (int)operation->block_threads <= 0) return;

    if (shape.key != key) {
        if (!switch_device(call->device, bracket->device)) return;
        uint64_t asked_ns = call->core->now_ns();
        shape = ask_shape(launch->function, known.is_loaded, (int)operation->block_threads, launch->shared_bytes);
        call->own_since_ns += call->core->now_ns() - asked_ns; /* the loading is the program's */
        switch_device(bracket->device, call->device);
        shape.key = key;
        acquire();
        shapes[key % SHAPES] = shape;
        release();
    }
    operation->registers = shape.registers;
    operation->static_shared_bytes = shape.static_shared_bytes;
    operation->resident_blocks = shape.resident_blocks;
}

/* The old way to launch takes two calls, and a kernel's arguments may launch others in between. */
static THREAD_LOCAL struct launch configurations[DEEPEST_CONFIGURATION];
static THREAD_LOCAL size_t configuration_count;

void push_configuration(struct launch launch) {
    configurations[configuration_count++ % DEEPEST_CONFIGURATION] = launch;
}

struct launch pop_configuration(const void *stub) {
    struct launch launch = {0};
    if (configuration_count) launch = configurations[--configuration_count % DEEPEST_CONFIGURATION];
    launch.function = stub;
    return launch;
}
