/* What the wrappers in libhpcscope-io.so tell the core. Everything here may run in a signal handler, keeps errno, and
 * needs only a few hundred bytes of the program's stack. */
#pragma once

#include <stdio.h>

#include "core/call.h"

enum io_role {
    IO_READS,
    IO_WRITES,
    IO_COPIES, /* to its descriptor, from `source` */
    IO_SCANS,  /* reads, but does not tell how much */
    IO_PUSHES_BACK,
    IO_FLUSHES, /* all streams, if it has none */
    IO_OPENS,
    IO_CLOSES,
    IO_REOPENS, /* closes its stream's file, and counts for the one that it opens */
    IO_SEEKS,
    IO_WAITS, /* for the file system */
};

enum io_pace {
    IO_TIMED,
    IO_QUICK,        /* a few bytes, to or from the buffer: reading the clock would take longer */
    IO_BEHIND_MACRO, /* timed; an inlined getc or putc has run out of buffer */
};

/* What inlined getc and putc have moved since a stream's last wrapped call. */
struct inlined_bytes {
    uint32_t read, written;
    uint32_t context; /* of that call */
};

/* Lives in the wrapper's frame. */
struct io_call {
    /* The wrapper fills these in. The first three are as for hpcscope_call_enter. */
    const void *function;
    frame *code;
    const void *call_site;
    FILE *stream; /* or NULL */
    int descriptor, source;
    enum io_role role;
    enum io_pace pace;

    struct call place;
    struct descriptor *known; /* may be NULL */
    struct label *path;       /* NULL while the measurement is paused */
    uint64_t start_ns;
    uint32_t context;
    struct inlined_bytes inlined;
    bool is_measured, has_begun, times_itself;
    /* From before a flush or a scan. */
    size_t buffered;
    const char *buffer_end;
    long offset;
};

/* If `place.thread` is NULL afterwards, the call is not tracked and must not be left. */
EXPORT void hpcscope_io_enter(struct io_call *call);

/* `outcome` is negative for a failure. Otherwise it is the bytes moved, the items scanned, or the descriptor opened. */
EXPORT void hpcscope_io_leave(struct io_call *call, long outcome);
