/* Writes what contexts and values refer to: modules, labels and metrics. Two threads may both define one thing, and the
 * reader merges them. An id of 0 means that the file is full. Everything here may run in a signal handler. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "core/frame.h"

/* Metrics live for ever. */
struct metric {
    const char *name;
    const char *description;
    enum hs_unit unit;
    bool sampled;
    definition definition;
};

uint32_t define_metric(struct metric *metric);

/* The module or label of a frame. A module must still be loaded. */
uint32_t define_origin(frame code);

/* Records every loaded module in the file, for addresses that come from elsewhere. */
void define_all_modules(void);

/* Records the command that the process runs from now on. */
void define_program(void);

void define_gpu_device(uint32_t id, const struct hs_gpu_device *device, const char *name, const char *identity);

void define_communicator(uint32_t number, const struct hs_communicator *record, const struct hs_rank_run *runs,
                         size_t count);

/* Leaves the user a line: the text, then the name of the error if that is not 0. */
void add_note(const char *text, int error);

/* Leaves a note, and prints it too: once for a job, and not with -q. */
void complain(const char *text);
