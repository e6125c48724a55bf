/* Thins a trace's memory events to readings: the highest and the last of each stretch of time. */
#pragma once

#include "import/trace.h"

struct bb_readings {
    const struct bb_trace *trace;
    uint32_t process;
    int64_t stretch_ns;
    struct bb_map series;
};

/* For a trace whose devices have their ids. The readings belong to `process`. */
void bb_readings_init(struct bb_readings *readings, const struct bb_trace *trace, uint32_t process);

/* In order, with times from 0. */
void bb_readings_add(struct bb_readings *readings, const struct bb_event *event);

/* Writes what is left, and frees the rest. */
void bb_readings_finish(struct bb_readings *readings);
