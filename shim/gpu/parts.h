/* What the files of the GPU core share. backend.h says what each function is for. Nothing here may run in a signal
 * handler unless it says so. Each part's `reset` forgets a parent's state in a forked child. */
#pragma once

#include "core/source.h"
#include "gpu/backend.h"

/* core.c */
struct trace *gpu_links_of(struct thread *thread);
void gpu_complain(const char *text);

/* calls.c */
bool gpu_enter(struct gpu_call *call, struct gpu_function *function, const void *call_site);
void gpu_link(const struct gpu_call *call, enum hs_gpu_link_kind kind, struct gpu_stream stream, uint64_t event);
void gpu_leave(struct gpu_call *call, uint64_t allocated_bytes);

/* operations.c */
void gpu_record(struct gpu_launch launch, const struct gpu_operation *operation);
void gpu_record_samples(uint32_t id, const char *file, const char *symbol, uint64_t offset,
                        const uint64_t counts[STALL_KINDS]);
void gpu_account(struct hs_gpu_account more);
void gpu_operations_reset(void);

/* launches.c */
void gpu_expect(uint32_t id, struct gpu_launch launch);
bool gpu_find_launch(uint32_t id, struct gpu_launch *launch);
void gpu_record_by_id(uint32_t id, const struct gpu_operation *operation);
void gpu_record_parked(void); /* the records that came before their launch, whether or not that has come since */
void gpu_launches_reset(void);

/* watches.c. Every round but a plain one counts what is still running, without a time. An exec may fail, though. */
enum gpu_round { ROUND_PLAIN, ROUND_BEFORE_EXEC, ROUND_LAST };

bool gpu_watch(const struct gpu_watch *watch);
void gpu_finish_watches(enum gpu_round round); /* on the flush thread */
void gpu_watches_reset(void);

/* flush.c; all but gpu_start may run in a signal handler. */
void gpu_start(enum hs_gpu_vendor vendor, gpu_flusher *flusher);
void gpu_flush(bool wait);
void gpu_flush_last(void);
void gpu_flush_before_exec(void);
void gpu_flush_note_end_of_main(void);
void gpu_flush_reset(void);

/* dump.c */
void gpu_dump(const char *name, const void *data, size_t bytes);
