/* The process's memory-mapped file, as a row of chunks that grows with no descriptor open. The store's lock guards it.
 * Everything here may run in a signal handler. */
#pragma once

#include "core/sys.h"
#include "format.h"

/* NULL until file_open succeeds. */
extern struct hs_file_header *store_header;

/* What space is wanted for. A trace gets it only if some is left for profiles. */
enum file_use { FOR_PROFILE, FOR_TRACE };

/* Creates the file, or goes on with the one that this process wrote before an exec. Forgets a parent's file.
 * Returns the chunk that holds the byte before the header's next_block, or NULL. */
char *file_open(void);

/* Gets disk space for the first bytes of a chunk. Only then may they be written. */
bool file_back(uint64_t chunk_offset, size_t bytes, enum file_use use);

/* Maps a new chunk, backed for so many bytes. Unless that is all of it, the caller must never unmap it. */
char *file_add_chunk(size_t bytes, enum file_use use);

/* Counts bytes towards --max-size, unless they would pass it. Needs no lock. */
bool file_take_allowance(uint64_t bytes, enum file_use use);

/* Gives back the space that is not in use. The file can still grow afterwards. */
void file_trim(void);

/* Notes why something could not be recorded, and returns false. */
bool file_fail(int error);
