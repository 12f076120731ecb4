/* What pyrun asked for. It passes its settings in environment variables: see runtime/launch.py. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct settings {
    char directory[PATH_MAX];              /* for the process's file; absolute */
    char scratch[PATH_MAX];                /* if not empty, the file is kept under this prefix until the process ends */
    uint64_t most_bytes;                   /* for all files of the run on this host; 0 for no limit */
    uint64_t start_epoch_ns, end_epoch_ns; /* when to measure; 0 for no bound */
    bool start_paused;
    bool trace;
    bool keep_recursion;
    bool quiet;
    bool simulated;       /* -e CACHE */
    int32_t rank;         /* -1 if this process is none */
    uint32_t job_size;    /* 0 if it is not known */
    int32_t launcher_pid; /* pyrun became this process, and had used this much CPU time by then */
    uint64_t launcher_cpu_ns;
};

extern struct settings settings;

/* Returns whether this process is to be measured. */
bool settings_read(char **environment);

/* The value of a variable, or NULL. */
const char *setting(char **environment, const char *name);
const char *setting_named(char **environment, const char *name, size_t name_bytes);

/* The number in a variable, or 0. */
uint64_t setting_number(char **environment, const char *name);
