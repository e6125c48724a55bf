/* The profile's format, which docs/profile.md describes. */
#pragma once

#include "base/error.h"

#include <sqlite3.h>
#include <stdint.h>

#define BB_APPLICATION_ID 0x62646279 /* "bdby" */

/* Raise it with any change that an older reader would misread, and add a migration. */
#define BB_FORMAT_VERSION 1

/* Stands for a number that is NULL in the file. */
#define BB_UNKNOWN INT64_MIN

/* Lets SQL span lines. */
#define BB_SQL(...) #__VA_ARGS__

/* The statements that make an empty profile's tables. */
extern const char bb_schema_sql[];

enum bb_function_kind {
    BB_FUNCTION_PYTHON,
    BB_FUNCTION_NATIVE,
    BB_FUNCTION_MARKER, /* Stands for frames that are missing. */
    BB_FUNCTION_KIND_COUNT,
};

/* The names of marker functions. */
#define BB_MARKER_MISSING "[missing frames]"
#define BB_MARKER_NOT_SAMPLED "[not sampled]"
#define BB_MARKER_START_OR_EXIT "[start-up or exit]"

enum bb_operation_kind {
    BB_OPERATION_KERNEL,
    BB_OPERATION_COLLECTIVE, /* A kernel that communicates. */
    BB_OPERATION_COPY,
    BB_OPERATION_FILL,
    BB_OPERATION_API,
    BB_OPERATION_KIND_COUNT,
};

/* A kernel or a collective, by its demangled name. */
enum bb_operation_kind bb_kernel_kind(const char *name);

/* The rows of the table `quality`. */
enum bb_quality {
    BB_QUALITY_SAMPLES,
    BB_QUALITY_LOST_SAMPLES,
    BB_QUALITY_INCOMPLETE_STACKS,
    BB_QUALITY_LOST_GPU_RECORDS,
    BB_QUALITY_SAMPLING_NS,
    BB_QUALITY_COUNT,
};

/* How those are spelt in the file. */
extern const char *const bb_function_kind_names[BB_FUNCTION_KIND_COUNT];
extern const char *const bb_operation_kind_names[BB_OPERATION_KIND_COUNT];
extern const char *const bb_quality_names[BB_QUALITY_COUNT];

/* Whether the file starts as a profile of any version does. If not, `err` says what it is. */
BB_MUST_CHECK bool bb_is_profile(const char *path, struct bb_error *err);

/* Opens an existing file with these SQLITE_OPEN_ flags. The caller closes *out even on failure. */
BB_MUST_CHECK bool bb_database_open(const char *path, int flags, sqlite3 **out);
