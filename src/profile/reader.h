/* A profile's totals, summed over the whole run and held in memory.
 *
 * The file is not trusted. Once it is read, every id indexes a row of its table, in which row 0
 * stands for none, and every parent comes before its children. */
#pragma once

#include "base/cause.h"
#include "base/vec.h"
#include "profile/schema.h"

/* Each row is a run of 8-byte cells, in the order of its query in reader.c. A number may be
 * BB_UNKNOWN, and a text NULL, only where that is said. */
typedef int64_t bb_id;

struct bb_run_row {
    char *command, *host;
    int64_t cores, rate_hz, wall_ns, is_complete;
    int64_t exit_code, signal; /* Either or both unknown. */
};

struct bb_file_row {
    char *path;
    int64_t is_library;
};

struct bb_function_row {
    int64_t kind; /* enum bb_function_kind */
    char *name;
    bb_id file;
    int64_t line; /* 0 if it has none. */
};

struct bb_frame_row {
    bb_id function, file;
    int64_t line;
    char *source; /* Empty if it could not be read. */
};

struct bb_stack_row {
    bb_id parent, frame;
};

struct bb_operation_row {
    int64_t kind; /* enum bb_operation_kind */
    char *name;
};

struct bb_process_row {
    bb_id parent;
    int64_t pid;
    int64_t rank; /* Or unknown. */
    char *command;
    char *python; /* Its version, or NULL. */
    int64_t start_ns, end_ns;
};

struct bb_thread_row {
    bb_id process;
    int64_t tid;
    char *name;
};

struct bb_device_row {
    bb_id process;
    int64_t number;
    char *name; /* Or NULL. */
    int64_t busy_ns, kernel_ns, compute_ns, comm_ns, copy_ns, span_ns;
};

struct bb_stream_row {
    bb_id device;
    int64_t number;
    char *kind; /* Or NULL. */
    int64_t busy_ns;
};

/* Of a thread, or of the critical path. Only the latter has a waiter and an operation. */
struct bb_time_row {
    bb_id thread, stack;
    int64_t cause;
    bb_id waiter_stack, operation;
    int64_t ns;
};

struct bb_wait_row {
    bb_id thread, stack;
    int64_t cause;
    bb_id other_thread, other_stack;
    int64_t other_cause;
    int64_t ns;
};

/* API calls, or device work. */
struct bb_work_row {
    bb_id thread, stack, operation;
    int64_t ns, calls, bytes;
};

struct bb_quality_row {
    char *name;
    int64_t value;
};

typedef BB_VEC(struct bb_time_row) bb_time_rows;
typedef BB_VEC(struct bb_work_row) bb_work_rows;

struct bb_profile {
    BB_VEC(struct bb_run_row) runs; /* At least one. */
    BB_VEC(struct bb_file_row) files;
    BB_VEC(struct bb_function_row) functions;
    BB_VEC(struct bb_frame_row) frames;
    BB_VEC(struct bb_stack_row) stacks;
    BB_VEC(struct bb_operation_row) operations;
    BB_VEC(struct bb_process_row) processes;
    BB_VEC(struct bb_thread_row) threads;
    BB_VEC(struct bb_device_row) devices;
    BB_VEC(struct bb_stream_row) streams;
    bb_time_rows thread_time, path_time;
    BB_VEC(struct bb_wait_row) wait_time;
    bb_work_rows api_time, gpu_time;
    BB_VEC(struct bb_quality_row) quality;
    BB_VEC(char *) notes;
};

/* Reads one consistent state, also of a profile that is being written. On success the caller owns
 * *out until bb_profile_deinit(); on failure there is nothing to free. */
BB_MUST_CHECK bool bb_profile_read(const char *path, struct bb_profile *out, struct bb_error *err);
void bb_profile_deinit(struct bb_profile *profile);

/* BB_UNKNOWN if it was not measured. */
int64_t bb_profile_quality(const struct bb_profile *profile, enum bb_quality which);

static inline const struct bb_frame_row *bb_innermost_frame(const struct bb_profile *profile,
                                                            bb_id stack)
{
    return &profile->frames.items[profile->stacks.items[stack].frame];
}
