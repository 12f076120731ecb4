/* What tells this process from all others in a run. It stays the same across exec. */
#pragma once

#include "core/text.h"

struct identity {
    char host[64];
    int32_t pid;
    uint64_t birth_ticks;   /* 0 without /proc */
    uint64_t pid_namespace; /* containers on one host give out the same pids at the same time */
};

struct identity identity_of_process(void);
struct identity identity_of_parent(void);

void identity_add_host(const struct identity *identity, struct text *text);
void identity_add_file_name(const struct identity *identity, struct text *text);
