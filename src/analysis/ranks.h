/* A profile's recordings side by side, where each is one rank of a job. */
#pragma once

#include "profile/reader.h"

struct bb_rank {
    bb_id run;
    int64_t number; /* Or BB_UNKNOWN. */
    struct bb_causes causes;
    int64_t comm_ns; /* In communication kernels. */
};

struct bb_ranks {
    BB_VEC(struct bb_rank) rows; /* Empty if there is only one recording. */
    bb_id shown;                 /* The longest recording, which stands for the job. */
    /* The others wait in each collective for the rank that comes last, which itself waits least.
     * NULL unless they differ clearly. */
    const struct bb_rank *straggler;
    const struct bb_rank *most_waiting;
};

/* Leaves in the profile only the critical path of the recording that is shown. The caller frees
 * the rows. */
struct bb_ranks bb_ranks_choose(struct bb_profile *profile);
