#include "python/frames.h"

#include "python/code.h"
#include "python/interpreter.h"

/* These cover the fields that we read. */
enum { THREAD_STATE_BYTES = 80, CFRAME_BYTES = 24 };

static bool has_frame(struct reader *reader, uintptr_t address) {
    size_t last_field = max_u64(python.layout.frame.instruction, python.layout.frame.owner & -sizeof(uint64_t));
    return reader_has(reader, address, last_field + sizeof(uint64_t));
}

static uintptr_t caller_of(uintptr_t address) { return word_field(address, python.layout.frame.previous); }

/* From 3.14 the lowest bits are a tag. */
static uintptr_t code_of(uintptr_t address) { return word_field(address, python.layout.frame.code) & ~(uintptr_t)3; }

static uintptr_t instruction_of(uintptr_t address) {
    uintptr_t word = word_field(address, python.layout.frame.instruction);
    return python.is_before_3_11 ? (uint32_t)word : word;
}

static bool is_entry(uintptr_t address) {
    return python.layout.marks == ENTRY_FRAMES && byte_field(address, python.layout.frame.owner) >= FIRST_ENTRY_OWNER;
}

/* These two give 0 at the end of the list, and for what cannot be read. */
static uintptr_t innermost_cframe(struct reader *reader, uintptr_t thread_state) {
    uintptr_t cframe = word_field(thread_state, python.layout.thread.cframe);
    return reader_has(reader, cframe, CFRAME_BYTES) ? cframe : 0;
}

static uintptr_t outer_cframe(struct reader *reader, uintptr_t cframe) {
    uintptr_t outer = word_field(cframe, python.layout.cframe.previous);
    return reader_has(reader, outer, CFRAME_BYTES) ? outer : 0;
}

static uintptr_t frame_of_cframe(uintptr_t cframe) { return word_field(cframe, python.layout.cframe.frame); }

uint64_t frames_hash(struct reader *reader, uintptr_t thread_state) {
    uintptr_t address = 0;
    if (!reader_has(reader, thread_state, THREAD_STATE_BYTES)) return 0;
    if (python.layout.thread.frame)
        address = word_field(thread_state, python.layout.thread.frame);
    else if ((address = innermost_cframe(reader, thread_state)))
        address = frame_of_cframe(address);
    uint64_t hash = 1;
    for (size_t left = MOST_PYTHON_FRAMES; address && left && has_frame(reader, address); left--) {
        if (!is_entry(address)) hash = hash_mix(hash, code_key(code_of(address), instruction_of(address)));
        address = caller_of(address);
    }
    return hash;
}

struct reading {
    struct reader *reader;
    struct python_stack *stack;
    size_t steps, marked;
    uintptr_t landmark; /* the frame at the last power of two of steps, which shows a circle */
};

static bool has_room(struct reading *reading) {
    reading->stack->is_cut = reading->steps >= MOST_PYTHON_FRAMES;
    return !reading->stack->is_cut;
}

static bool step_to(struct reading *reading, uintptr_t address) {
    if (address == reading->landmark) return false;
    if (!(reading->steps & (reading->steps - 1))) reading->landmark = address;
    reading->steps++;
    return has_frame(reading->reader, address);
}

static bool add_frame(struct reading *reading, uintptr_t address) {
    frame code;
    if (!code_frame(reading->reader, code_of(address), instruction_of(address), &code)) return false;
    if (code) reading->stack->frames[reading->stack->count++] = (struct python_frame){code, 0};
    return true;
}

static void end_run(struct reading *reading, uintptr_t mark) {
    while (reading->marked < reading->stack->count) reading->stack->frames[reading->marked++].mark = mark;
}

static bool read_to_entry_frames(struct reading *reading, uintptr_t address) {
    bool is_in_run = false;
    for (; address && has_room(reading); address = caller_of(address)) {
        if (!step_to(reading, address)) return false;
        is_in_run = !is_entry(address);
        if (!is_in_run)
            end_run(reading, address);
        else if (!add_frame(reading, address))
            return false;
    }
    return !is_in_run || reading->stack->is_cut;
}

/* The list ends with a cframe inside the thread's state, which has no run. */
static bool is_root(uintptr_t cframe, uintptr_t thread_state) { return cframe - thread_state < LARGEST_THREAD_STATE; }

static bool read_runs_of_cframes(struct reading *reading, uintptr_t cframe, uintptr_t thread_state) {
    size_t runs = 0;
    for (uintptr_t outer; !is_root(cframe, thread_state); cframe = outer) {
        if (!(outer = outer_cframe(reading->reader, cframe)) || ++runs > MOST_PYTHON_FRAMES) return false;
        uintptr_t address = frame_of_cframe(cframe), end = frame_of_cframe(outer);
        for (; has_room(reading) && address != end; address = caller_of(address))
            if (!step_to(reading, address) || !add_frame(reading, address)) return false;
        end_run(reading, cframe);
        if (reading->stack->is_cut) break;
    }
    return true;
}

static size_t count_cframes(struct reader *reader, uintptr_t cframe, uintptr_t thread_state) {
    size_t count = 0;
    for (; cframe && count < MOST_PYTHON_FRAMES; cframe = outer_cframe(reader, cframe), count++)
        if (is_root(cframe, thread_state)) return count;
    return 0;
}

/* The two lists change at different moments, so they are paired from their outer ends. */
static bool read_beside_cframes(struct reading *reading, uintptr_t address, uintptr_t cframe, uintptr_t thread_state) {
    struct reader *reader = reading->reader;
    size_t frames = 0, cframes = count_cframes(reader, cframe, thread_state);
    for (uintptr_t next = address; next && has_room(reading); next = caller_of(next), frames++)
        if (!step_to(reading, next)) return false;
    if (cframes > frames + 1 && !reading->stack->is_cut) return false; /* a generator that has no caller yet */
    for (; frames && has_frame(reader, address); frames--, address = caller_of(address)) {
        if (!add_frame(reading, address)) return false;
        for (; cframe && cframes >= frames; cframes--, cframe = outer_cframe(reader, cframe))
            if (cframes == frames) end_run(reading, cframe);
    }
    return true;
}

static bool read_from(struct reader *reader, uintptr_t thread_state, uintptr_t cframe, struct python_stack *stack) {
    struct reading reading = {.reader = reader, .stack = stack};
    const struct layout *layout = &python.layout;
    stack->count = stack->is_cut = 0;
    if (!layout->thread.frame && !cframe) return false;
    uintptr_t address = layout->thread.frame ? word_field(thread_state, layout->thread.frame) : frame_of_cframe(cframe);
    if (!address && !layout->thread.frame) return is_root(cframe, thread_state);
    if (layout->marks == ENTRY_FRAMES) return read_to_entry_frames(&reading, address);
    if (layout->marks == CFRAME_FOR_EACH_RUN) return read_runs_of_cframes(&reading, cframe, thread_state);
    return read_beside_cframes(&reading, address, cframe, thread_state);
}

bool frames_read(struct reader *reader, uintptr_t thread_state, struct python_stack *stack) {
    if (reader_has(reader, thread_state, THREAD_STATE_BYTES)) {
        uintptr_t cframe = python.layout.thread.cframe ? innermost_cframe(reader, thread_state) : 0;
        if (read_from(reader, thread_state, cframe, stack)) return true;
        /* The loop publishes its cframe before it says which frame it runs. */
        if (cframe && read_from(reader, thread_state, outer_cframe(reader, cframe), stack)) return true;
    }
    stack->count = stack->is_cut = 0;
    return false;
}
