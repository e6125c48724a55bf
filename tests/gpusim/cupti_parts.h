/* What the files of the simulated CUPTI share. Nothing here is signal-safe. */
#pragma once

#include "gpusim.h"

/* cupti_callbacks.c */

/* The start of every function that has state. Aborts in a forked child. */
void cupti_begin_call(void);

/* Whether the calling thread is in a callback from which it must not flush. */
extern _Thread_local bool cupti_flush_is_barred;

/* cupti_activity.c */

bool cupti_is_enabled(CUpti_ActivityKind kind);

/* Copies a record into a buffer of the client's, or counts it as dropped. `work` is NULL for a
 * record that is complete at once. */
void cupti_add_record(const void *record, const struct sim_work *work);

/* cupti_records.c */

/* 0 for a kind that is never written. */
size_t cupti_record_size(CUpti_ActivityKind kind);

/* Takes the times out of a record of work. */
void cupti_clear_times(void *record);

void cupti_record_device(int device);
void cupti_record_context(int device, uint32_t context, uint32_t legacy_stream);
void cupti_record_stream(uint32_t context, uint32_t stream, CUpti_ActivityStreamFlag flag);
void cupti_record_work(const struct sim_work *work);
