/* What an Nsight Systems export says of the processes, threads, devices and streams. */
#pragma once

#include "import/tables.h"
#include "import/trace.h"

/* A global id holds the thread in its lowest 24 bits, and the process in the next. */
#define BB_NSIGHT_ID_BITS 24
#define BB_NSIGHT_ID_MASK ((1 << BB_NSIGHT_ID_BITS) - 1)

/* Describes only those that the trace's events have named. The export also holds the recording
 * machine's environment and all its processes, which must not reach a profile. */
BB_MUST_CHECK bool bb_nsight_describe(const struct bb_tables *tables, struct bb_trace *trace,
                                      struct bb_error *err);
